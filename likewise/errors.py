"""The one error that likewise raises for a fault that the user can mend."""

from importlib.util import find_spec


class LikewiseError(ValueError):
    """Its message names the cause and says what to do."""


def first_line(error: BaseException) -> str:
    """What a library said, short enough to quote in a message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")


def require_extra(extra: str, what: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise LikewiseError(f"{what} needs likewise's `{extra}` extra. Run: pip install {' '.join(missing)}")
