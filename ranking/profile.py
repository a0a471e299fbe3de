"""What is known of one user, as rows of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Offsets, Rows
from ranking.filters import Filters

UNTRAINED = -1  # the row of someone whom the model has not seen


class NewFollows(NamedTuple):
    """What stands for those followed who joined after training."""

    vectors: Floats  # (people, width)
    offsets: Offsets  # of each one's latest likes
    likes: Rows
    strengths: Floats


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
        return Profile(
            self.likes,
            self.follows,
            self.seen,
            self.strengths,
            self.row,
            new_follows=new,
            as_trained=self.as_trained and new is None,
            likes_new_items=self.likes_new_items,
            id=self.id,
            other_follows=self.other_follows,
            new_follow_ids=ids,
            new_follow_slots=slots,
            just_liked=self.just_liked,
        )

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
