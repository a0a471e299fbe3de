"""The failures that users can mend. Each message is one line that names the cause."""


class SocialJGCFError(Exception):
    """A failure outside the input, such as a full disk. Commands exit with status 1."""


class InputError(SocialJGCFError):
    """A bad file, option or setting. Commands exit with status 2."""


class ModelError(InputError):
    """A model version that is missing, damaged or too new."""


class BucketError(SocialJGCFError):
    """The bucket of models did not do what was asked."""


class BucketRefusedError(BucketError, InputError):
    """There is no such bucket, or the credentials do not allow the call."""


class StateUnavailableError(SocialJGCFError):
    """The state store did not answer. The service replies 503."""


class StateLostError(StateUnavailableError):
    """The store answers, but does not hold the state that it should."""

    def __init__(self, location: str, is_empty: bool) -> None:
        super().__init__(
            f"the live state is gone: {location} holds {'none' if is_empty else 'another'}. "
            "Correct --state, or restore it with `socialjgcf state import`. To go on without its "
            "writes and erasures, run `socialjgcf state accept`"
        )
