"""What is known of one user, as rows of one model."""

from dataclasses import dataclass, field

from common.arrays import NO_ROWS, Rows

UNTRAINED = -1  # the row of someone whom the model has not seen


@dataclass(slots=True)
class Profile:
    """The input to every signal. All row arrays rise."""

    likes: Rows
    friends: Rows  # those whom the model has seen
    seen: Rows = field(default_factory=lambda: NO_ROWS)
    row: int = UNTRAINED
    new_friends: tuple["Profile", ...] = ()  # friends who joined after training
    as_trained: bool = False  # the likes and friends are those that the model was fitted on

    @property
    def friend_count(self) -> int:
        return len(self.friends) + len(self.new_friends)
