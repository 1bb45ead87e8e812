"""The files that let a published model run on Inference Endpoints."""

import io
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Template

from ..scoring.cascade import Cascade, OnHub
from ..scoring.scorer import Scorer
from ..storage.layouts import ENCODER_GRAPH, EXPORT, EXPORTS

HANDLER, REQUIREMENTS, CODE = FILES = "handler.py", "requirements.txt", "likewise.zip"
_TEMPLATE = Path(__file__).with_name("handler.py.jinja")
_PACKAGE = "likewise"
_FOR_PREDICTING = (
    *("inputs", "kinds", "rules", "modeling"),
    *("data", "evaluation", "explaining", "scoring", "search", "storage", "tables"),
)
# The toolkit imports names that version 5 has dropped.
_TRANSFORMERS = "transformers>=4.57.1,<5"
# Version 1 has another API, and the toolkit's own transformers needs 0.21.
_TOKENIZERS = "tokenizers>=0.21,<1"
_TORCH, _ONNX = {"torch", _TRANSFORMERS}, {"loky", "onnxruntime>=1.29", _TOKENIZERS}


def _mark() -> str:
    return _TEMPLATE.read_text(encoding="utf-8").partition("\n")[0]


def is_ours(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(_mark().encode())


def _source_files(package: str) -> Iterator[tuple[str, Path]]:
    """Each file with its name in the zip. A package is found as Python finds it, which needs no symlink."""
    spec = find_spec(package)
    assert spec and spec.submodule_search_locations
    root = Path(spec.submodule_search_locations[0])
    for file in sorted(root.glob("*.py") if package == _PACKAGE else root.rglob("*.py")):
        yield f"{package.replace('.', '/')}/{file.relative_to(root).as_posix()}", file


def _zipped_code() -> bytes:
    """An export or an ensemble needs likewise itself, which is on no package index. A zip may follow other bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for package in (_PACKAGE, *(f"{_PACKAGE}.{name}" for name in _FOR_PREDICTING)):
            for name, file in _source_files(package):
                # With no date, so that publishing again changes nothing.
                archive.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)
    return f"{_mark()}\n".encode() + content.getvalue()


def _requirements(scorer: Scorer) -> list[str]:
    """These are installed over the toolkit's own libraries, so each bound is one that the toolkit can live with."""
    needed = set[str]()
    if scorer.without_reader() is not scorer or len(scorer.models) != 1:
        needed |= {"py3langid", *(_ONNX if scorer.layout in (EXPORT, EXPORTS) else _TORCH)}
    if isinstance(scorer, Cascade) and any(isinstance(stage.source, OnHub) for stage in scorer.stages):
        needed |= _TORCH
    for model in scorer.models:
        needed |= _TORCH if model.trainable else _ONNX
        needed |= {"rjieba", _TRANSFORMERS} if model.tokenizer.needs_transformers else set()
    return sorted(needed if scorer.trainable else needed | {"chardet", "huggingface_hub", "numpy", "tqdm"})


def write_endpoint_files(scorer: Scorer, folder: Path, published: Path, repo: str) -> None:
    """A file in `published` that the user wrote is left as it is."""
    template = Template(_TEMPLATE.read_text(encoding="utf-8"), trim_blocks=True, keep_trailing_newline=True)
    has_graphs = scorer.layout in (EXPORT, EXPORTS) or any(model.layout is EXPORT for model in scorer.models)
    contents = {
        HANDLER: template.render(
            code=None if scorer.trainable else CODE, repo=repo, graph=ENCODER_GRAPH if has_graphs else None
        ).encode(),
        REQUIREMENTS: "\n".join([_mark(), *_requirements(scorer), ""]).encode(),
    }
    if not scorer.trainable:
        contents[CODE] = _zipped_code()
    for name, content in contents.items():
        if is_ours(published / name) or not (published / name).exists():
            (folder / name).write_bytes(content)
