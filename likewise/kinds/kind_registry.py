"""The kinds of head, by name. Each but yes/no is also a reading flag. This file loads no NumPy, so help stays quick."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .kind import Kind


class KindInfo(NamedTuple):
    class_name: str
    holds: str


YES_NO = "yes_no"
# A kind lives in the file of its name.
KINDS = {
    YES_NO: KindInfo("YesNo", "yes or no"),
    "graded": KindInfo("Graded", "scores on a scale"),
    "classes": KindInfo("Classes", "named classes"),
}
FLAGGED_KINDS = [name for name in KINDS if name != YES_NO]


def kind_class(name: str) -> "type[Kind]":
    if name not in KINDS:
        raise ValueError(f"it has a head of the unknown kind {name!r}")
    return getattr(import_module(f"{__package__}.{name}"), KINDS[name].class_name)


def kind_modules() -> list[ModuleType]:
    return [import_module(f"{__package__}.{name}") for name in KINDS]


def kinds_from(saved: Iterable[Mapping[str, Any]]) -> "dict[str, Kind]":
    """Each head's kind, from a config's list."""
    kinds = {}
    for entry in saved:
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in entry.items()}
        head, kind = fields.pop("head"), fields.pop("kind", YES_NO)
        kinds[head] = kind_class(str(kind))(**fields)
    return {str(head): kind for head, kind in kinds.items()}


def saved_form(kinds: "Mapping[str, Kind]") -> list[dict[str, Any]]:
    """A list, because a config's JSON sorts the keys of an object."""
    return [{"head": head, "kind": kind.name, **asdict(kind)} for head, kind in kinds.items()]
