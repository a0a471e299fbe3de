"""The people whose records a worker has read lately, so that it need only read what is new."""

from collections import OrderedDict
from dataclasses import dataclass

from ranking.people import Person

_MOST_EDITS = 200_000  # of all the people together: about 25 MB
_ROWS_FOR_AN_EDIT = 30
_EDITS_FOR_A_PERSON = 12  # what the rest of one weighs


@dataclass(slots=True)
class Known:
    person: Person
    sequence: int  # the store's, when their record was read
    erasures: int  # the overlay's, from before that
    catalog_size: int

    @property
    def weight(self) -> int:
        edits, profile = sum(map(len, self.person.edits.values())), self.person.profile
        rows = 2 * len(profile.likes) + len(profile.seen) + len(profile.follows)
        return edits + rows // _ROWS_FOR_AN_EDIT + _EDITS_FOR_A_PERSON


class RecentPeople:
    """Forgets those who were asked for longest ago."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, Known] = OrderedDict()
        self._weight = self._erasures = 0

    def get(self, user: str) -> Known | None:
        if known := self._known.get(user):
            self._known.move_to_end(user)
        return known

    def put(self, user: str, known: Known) -> None:
        if known.erasures < self._erasures:
            return
        if old := self._known.pop(user, None):
            self._weight -= old.weight
        self._known[user] = known
        self._weight += known.weight
        while self._weight > _MOST_EDITS and len(self._known) > 1:
            self._weight -= self._known.popitem(last=False)[1].weight

    def forget_before(self, erasures: int) -> None:
        """Any record may have lost a link to someone who was erased."""
        if erasures != self._erasures:
            self._known.clear()
            self._weight, self._erasures = 0, erasures
