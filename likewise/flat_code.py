"""Copies modules, with all that they import of this package, into one flat folder, as transformers' remote code is."""

import inspect
import re
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType

_RELATIVE_IMPORT = re.compile(r"(?m)^( *)from (\.[\w.]*?)(\w+) import")


def write_flat(modules: Iterable[ModuleType], folder: Path) -> list[str]:
    """The names of the modules that were written. Code that is flat already is copied as it is."""
    waiting, written = list(modules), set[str]()
    while waiting:
        module = waiting.pop()
        if (name := module.__name__.rpartition(".")[2]) not in written:
            written.add(name)
            code = inspect.getsource(module)
            found = _RELATIVE_IMPORT.findall(code)
            waiting += [import_module(package + imported, module.__package__) for _, package, imported in found]
            (folder / f"{name}.py").write_text(_RELATIVE_IMPORT.sub(r"\1from .\3 import", code), encoding="utf-8")
    return sorted(written)
