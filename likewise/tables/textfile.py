"""A file's text, line by line, however it was encoded or compressed."""

import codecs
import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import chardet

from ..errors import LikewiseError
from .options import MAX_ROW_CHARACTERS

_SAMPLE_BYTES = 2**20


def _detected(sample: bytes) -> str:
    # Plain ASCII needs no superset, and `check` would show it as Windows-1252.
    era, superset = chardet.EncodingEra.MODERN_WEB, not sample.isascii()
    found = chardet.detect(sample, encoding_era=era, prefer_superset=superset, max_bytes=2 * _SAMPLE_BYTES)
    return found["encoding"] or "utf-8"


def row_too_long(name: str, line: int) -> LikewiseError:
    return LikewiseError(
        f"{name}, line {line}: a row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
        "Shorten it, or look for a quote that is never closed."
    )


class TextFile:
    """Can be read any number of times, and holds one line in memory."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        with path.open("rb") as file:
            self.compressed = file.read(2) == b"\x1f\x8b"
        self.encoding = encoding or _detected(self._sample())
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise LikewiseError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16, gbk or windows-1252.") from None

    def _bytes(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path) if self.compressed else self.path.open("rb"))

    def _sample(self) -> bytes:
        """The start, and the parts that are not ASCII: the first accent may stand on the millionth line."""
        sample = b""
        with self._bytes() as file:
            while len(sample) < _SAMPLE_BYTES and (block := file.read(2**14) + file.readline(2**14)):
                if not sample or not block.isascii() or b"\0" in block:
                    sample += block
        return sample

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self._bytes(), self.encoding, newline="")

    def lines(self) -> Iterator[str]:
        """Lines with their own ends, be they LF, CRLF or CR."""
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 2), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS + 1:
                    raise row_too_long(self.name, number)
                yield line.removeprefix("\ufeff")
