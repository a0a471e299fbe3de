"""The users that weights are fitted on: known ones, and simulated newcomers."""

from typing import NamedTuple

import numpy as np

from common.arrays import Rows
from ranking.profile import Profile
from ranking.scorer import Scorer
from training.data.dataset import ragged
from training.evaluation.splits import Split
from training.publish.tables import Assembly

_REVEALED_LIKES = (0, 1, 2, 3, 5, 10, 25)
_REVEALED_FOLLOWS = (0, 0, 1, 2, 4)  # one is drawn; each newcomer also appears with all of theirs
_MOST_NEWCOMER_CASES = 8_000


class Case(NamedTuple):
    """A user, and the held-out likes that their list should hold."""

    profile: Profile
    targets: Rows  # rising


def known_cases(split: Split, assembly: Assembly) -> list[Case]:
    scorer, targets = Scorer(assembly.tables), ragged(split.targets[:, assembly.order])
    return [Case(scorer.trained_profile(user), targets[n]) for n, user in enumerate(split.users)]


def newcomer_cases(split: Split, assembly: Assembly, seed: int) -> list[Case]:
    """Each removed user several times over, with more or less of them revealed."""
    random, rows = np.random.default_rng(seed), np.argsort(assembly.order).astype(np.int32)
    cases = []
    for newcomer in split.newcomers:
        likes, follows = rows[newcomer.likes], newcomer.follows
        for revealed in (count for count in _REVEALED_LIKES if count < len(likes)):
            likes = random.permutation(likes)
            for shown in {len(follows), min(len(follows), random.choice(_REVEALED_FOLLOWS))}:
                some = np.sort(random.permutation(follows)[:shown])
                if revealed or shown:
                    profile = Profile(np.sort(likes[:revealed]), some)
                    cases.append(Case(profile, np.sort(likes[revealed:])))
    return [cases[n] for n in random.permutation(len(cases))[:_MOST_NEWCOMER_CASES]]
