"""The one error that likewise raises for a fault that the user can mend."""


class LikewiseError(ValueError):
    """Its message names the cause and says what to do."""


def first_line(error: BaseException) -> str:
    """What a library said, short enough to quote in a message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")
