"""What is known of one user, as rows of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Offsets, Rows
from ranking.filters import Filters

UNTRAINED = -1  # the row of someone whom the model has not seen


class NewFollows(NamedTuple):
    """What stands for those followed who joined after training."""

    vectors: Floats  # (people, width)
    likes: tuple[Offsets, Rows, Floats]  # each one's latest, and their strengths


@dataclass(slots=True)
class Profile:
    """The input to every signal. All row arrays rise. Requests may share one, so copy to change."""

    likes: Rows  # with views, which are weak likes
    follows: Rows  # those whom the model has seen
    seen: Rows = field(default_factory=lambda: NO_ROWS)  # all else that their lists leave out
    strengths: Floats = field(default_factory=lambda: NO_FLOATS)  # of `likes`; empty if no views
    row: int = UNTRAINED
    new_follows: NewFollows | None = None
    as_trained: bool = False  # the likes and follows are those that the model was fitted on
    likes_new_items: bool = False  # which are not in `likes`, but in `seen`
    id: str = ""  # none for a visitor
    other_follows: Sequence[str] = ()  # all those followed whom the model has not seen
    new_follow_ids: Sequence[str] = ()  # some of them who exist
    new_follow_slots: Rows = field(default_factory=lambda: NO_ROWS)  # in the timeline, or -1
    just_liked: Rows = field(default_factory=lambda: NO_ROWS)  # named in the request, last first

    @property
    def is_blank(self) -> bool:
        """Whether nothing is known that could make a list personal."""
        known = self.likes, self.follows, self.other_follows, self.just_liked
        return not (any(map(len, known)) or self.likes_new_items)

    def following(self, ids: Sequence[str], slots: Rows, new: NewFollows | None) -> "Profile":
        """A copy that also counts these people, who joined after training."""
        copy = Profile(*_values_of(self))  # `dataclasses.replace` takes four times as long
        copy.new_follow_ids, copy.new_follow_slots, copy.new_follows = ids, slots, new
        copy.as_trained &= new is None
        return copy

    def without_own(self, filters: Filters) -> Filters:
        return filters.without(self.likes, self.seen)

    @property
    def all_strengths(self) -> Floats:
        return self.strengths if len(self.strengths) else np.ones(len(self.likes), np.float32)

    @property
    def full_likes(self) -> Rows:
        """Without the views."""
        return self.likes[self.strengths == 1] if len(self.strengths) else self.likes

    @property
    def follow_count(self) -> int:
        return len(self.follows) + (len(self.new_follows.vectors) if self.new_follows else 0)


_values_of = attrgetter(*(one.name for one in fields(Profile)))
