"""The files that let a published model run on Inference Endpoints."""

import io
import re
import zipfile
from importlib.metadata import requires
from pathlib import Path

from jinja2 import Template

from .. import matcher
from ..scoring.protocol import Scorer

HANDLER, REQUIREMENTS, CODE = FILES = "handler.py", "requirements.txt", "likewise.zip"
_TEMPLATE = Path(__file__).with_name("handler.py.jinja")
_PACKAGE = "likewise"
# What predicting doesn't import.
_LEFT_OUT = ("cli", "exporting", "labelling", "linking", "model_cards", "server", "training")


def _mark() -> str:
    return _TEMPLATE.read_text(encoding="utf-8").partition("\n")[0]


def is_ours(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(_mark().encode())


def _zipped_code() -> bytes:
    """An export or an ensemble needs likewise itself, which is on no package index. A zip may follow other bytes."""
    root, content = Path(matcher.__file__).parent, io.BytesIO()
    folders = [each for each in root.iterdir() if each.is_dir() and each.name not in _LEFT_OUT]
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted([*root.glob("*.py"), *(file for folder in folders for file in folder.rglob("*.py"))]):
            # With no date, so that publishing again changes nothing.
            name = zipfile.ZipInfo(f"{_PACKAGE}/{file.relative_to(root).as_posix()}")
            archive.writestr(name, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return f"{_mark()}\n".encode() + content.getvalue()


def _requirements(scorer: Scorer) -> list[str]:
    splitter = ["rjieba"] * any(model.tokenizer.needs_transformers for model in scorer.models)
    if scorer.trainable:
        return ["torch", "transformers>=4.57.1", *splitter]
    names = {"chardet", "numpy", "tokenizers", "tqdm", *["transformers"] * bool(splitter)}
    for model in scorer.models:
        names |= {"torch", "transformers"} if model.trainable else {"onnxruntime"}
    bounds = (line.partition(";")[0] for line in requires(_PACKAGE) or ())
    needed = sorted(line for line in bounds if re.split(r"[<>=]", line)[0] in names)
    # Version 1 of tokenizers has another API, and without transformers nothing else holds it back.
    return [*(f"{line},<1" if line.startswith("tokenizers") else line for line in needed), *splitter]


def write_endpoint_files(scorer: Scorer, folder: Path, published: Path) -> None:
    """A file in `published` that the user wrote is left as it is."""
    template = Template(_TEMPLATE.read_text(encoding="utf-8"), trim_blocks=True, keep_trailing_newline=True)
    contents = {
        HANDLER: template.render(code=None if scorer.trainable else CODE).encode(),
        REQUIREMENTS: "\n".join([_mark(), *_requirements(scorer), ""]).encode(),
    }
    if not scorer.trainable:
        contents[CODE] = _zipped_code()
    for name, content in contents.items():
        if is_ours(published / name) or not (published / name).exists():
            (folder / name).write_bytes(content)
