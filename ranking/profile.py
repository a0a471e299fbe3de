"""What is known of one user, as rows of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Rows
from ranking.search import Filters

UNTRAINED = -1  # the row of someone whom the model has not seen


@dataclass(slots=True)
class Profile:
    """The input to every signal. All row arrays rise."""

    likes: Rows  # with views, which are weak likes
    follows: Rows  # those whom the model has seen
    seen: Rows = field(default_factory=lambda: NO_ROWS)  # all else that their lists leave out
    strengths: Floats = field(default_factory=lambda: NO_FLOATS)  # of `likes`; empty if no views
    row: int = UNTRAINED
    new_follows: tuple["Profile", ...] = ()  # those followed who joined after training
    as_trained: bool = False  # the likes and follows are those that the model was fitted on
    likes_new_items: bool = False  # which are not in `likes`, but in `seen`
    id: str = ""  # none for a visitor
    other_follows: Sequence[str] = ()  # all those followed whom the model has not seen
    new_follow_ids: Sequence[str] = ()  # those of them who exist
    just_liked: Rows = field(default_factory=lambda: NO_ROWS)  # named in the request, last first

    @property
    def is_blank(self) -> bool:
        """Whether nothing is known that could make a list personal."""
        known = self.likes, self.follows, self.other_follows, self.just_liked
        return not (any(map(len, known)) or self.likes_new_items)

    def without_own(self, filters: Filters) -> Filters:
        excluded = np.concatenate((self.likes, self.seen, filters.excluded))
        return Filters(filters.hidden, excluded, filters.allowed)

    @property
    def all_strengths(self) -> Floats:
        return self.strengths if len(self.strengths) else np.ones(len(self.likes), np.float32)

    @property
    def full_likes(self) -> Rows:
        """Without the views."""
        return self.likes[self.strengths == 1] if len(self.strengths) else self.likes

    @property
    def follow_count(self) -> int:
        return len(self.follows) + len(self.new_follows)
