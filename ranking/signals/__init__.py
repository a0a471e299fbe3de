"""What the ranker goes by, with one file for each signal.

A signal offers candidates, and gives a few values for any candidate. To add one, write a file with
a `Signal` subclass, and append it here. `train` then fits how much its values count, and models
from before it rank without it.
"""

from ranking.signals.followed import Followed
from ranking.signals.fresh import Fresh
from ranking.signals.next import Next
from ranking.signals.taste import Taste
from ranking.signals.trending import Trending

# A model stores its weights in this order. So a new signal goes last, and a change to another's
# values needs a new model format. Without times, signals run only once something has been liked
# through the API, or the catalog has dates.
SIGNALS = (Taste, Trending, Followed, Next, Fresh)
VALUES = tuple(f"{signal.name}.{value}" for signal in SIGNALS for value in signal.values)
