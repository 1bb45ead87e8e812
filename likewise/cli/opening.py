"""The model that a command is given, or else the default starter."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import LikewiseError
from ..processes import is_launched, processes

if TYPE_CHECKING:
    from ..matcher import Matcher
    from ..records.running import ModelSource


def _names_a_file(argument: str) -> bool:
    from ..tables.sources import FILE_ENDING

    path = Path(argument).expanduser()
    return argument == "-" or (not path.is_dir() and (path.exists() or bool(FILE_ENDING.search(argument))))


def model_and(arguments: list[str], names: str) -> tuple[str | None, list[str]]:
    """The model, if one is named first, and the other arguments. Of their `names`, those in brackets are optional."""
    most = len(names.split())
    least = most - names.count("[")
    if not least <= len(arguments) <= most + 1:
        raise LikewiseError(f"Give [MODEL] {names}: that is {least} to {most + 1} arguments, and not {len(arguments)}.")
    if len(arguments) > most or (len(arguments) > least and not _names_a_file(arguments[0])):
        if Path(arguments[0]).is_file():
            raise LikewiseError(f"{arguments[0]} is a file, and a model is a folder. Give [MODEL] {names}.")
        return arguments[0], arguments[1:]
    # A text can be longer than any file's name.
    with suppress(OSError):
        if arguments[0] and (Path(arguments[0]) / "config.json").is_file():
            raise LikewiseError(f"{arguments[0]} is a model. Give {names} after it.")
    return None, arguments


def open_matcher(model: str | None, placement: dict[str, Any], texts: Iterable[str] = ()) -> Matcher:
    """`texts` choose the default starter's encoder. Under a launcher, each process takes its own device."""
    from ..matcher import matcher_for

    if is_launched():
        # This makes the process's own GPU the default one.
        processes()
    return matcher_for(model, texts, **placement)


class Opening:
    """A model that is named is opened at once, and the default starter only when something needs it."""

    def __init__(self, model: str | None, placement: dict[str, Any]) -> None:
        self.placement, self._matcher = placement, open_matcher(model, placement) if model else None
        self.learnt = self._matcher.learnt if self._matcher else None
        self.source: ModelSource = self._matcher.scorer if self._matcher else lambda texts: self.matcher(texts).scorer

    def matcher(self, texts: Iterable[str]) -> Matcher:
        self._matcher = self._matcher or open_matcher(None, self.placement, texts)
        return self._matcher
