"""The files that let a published model run on Inference Endpoints."""

from pathlib import Path

from ..matcher import Matcher

HANDLER, REQUIREMENTS = FILES = "handler.py", "requirements.txt"
_TEMPLATE = Path(__file__).with_name("handler.py.txt")


def _mark() -> str:
    return _TEMPLATE.read_text(encoding="utf-8").partition("\n")[0]


def is_ours(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(_mark().encode())


def write_endpoint_files(matcher: Matcher, folder: Path, published: Path) -> None:
    """Only a single model runs without likewise. A file in `published` that the user wrote is left as it is."""
    needs = ["torch", "transformers>=4.57.1", *["rjieba"] * matcher.scorer.embedder.tokenizer.needs_transformers]
    contents = {HANDLER: _TEMPLATE.read_text(encoding="utf-8"), REQUIREMENTS: "\n".join([_mark(), *needs, ""])}
    for name, content in contents.items() if matcher.scorer.trainable else ():
        if is_ours(published / name) or not (published / name).exists():
            (folder / name).write_text(content, encoding="utf-8")
