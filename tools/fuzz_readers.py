"""Fuzzes the table readers: `python -m tools.fuzz_readers -max_total_time=300`. It needs `pip install atheris`.

Any error but a LikewiseError is a crash. Keep each one as a test in tests/tables.
"""

import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["likewise.tables", "likewise.data"]):
    from likewise.data.loading import load_pairs
    from likewise.data.record_sets import read_alone, read_both
    from likewise.errors import LikewiseError
    from likewise.tables.options import ReadOptions

SEEDS = [
    b'text_a,text_b,label\n"a, b",c d,1\ne f,g h,0\n',
    b"sep=;\r\nA title\r\nid;text;price\r\n1;se\xf1or;1,5\r\n",
    b'{"id": 1, "text_a": "a \\ud83d", "text_b": "b", "label": true}\n{"text_a": [1], "label": 1e999}\n',
    b'[["a b", "c d", 1], ["e", "f", null]]',
    b'[{"id": 1.5, "text": "a b", "more": {"x": 1}}]',
    "a b\tc d\tyes\n".encode("utf-16"),
]


def read_every_way(file: Path, content: bytes) -> None:
    file.write_bytes(content)
    for read in (load_pairs, read_alone, lambda source, options: read_both(source, source, options)):
        with suppress(LikewiseError):
            read(file, ReadOptions())


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as scratch:
        for number, seed in enumerate(SEEDS):
            (Path(corpus) / str(number)).write_bytes(seed)
        atheris.Setup(
            [*sys.argv, "-max_len=300", corpus], lambda content: read_every_way(Path(scratch) / "file", content)
        )
        atheris.Fuzz()
