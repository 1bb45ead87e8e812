"""A file's text, line by line. It is decoded strictly: no byte is ever replaced or dropped."""

import codecs
import gzip
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

import chardet

from ..errors import LikewiseError
from .options import MAX_ROW_CHARACTERS

# No valid text decodes to half of a surrogate pair, so one can stand for bytes that don't decode.
_BAD, _MARK_BAD = "\udcff", "likewise.mark"
codecs.register_error(_MARK_BAD, lambda error: (_BAD, cast(UnicodeDecodeError, error).end))
_BLOCK, _SHOWN = 2**20, 40


def row_too_long(name: str, line: int) -> LikewiseError:
    return LikewiseError(
        f"{name}, line {line}: a row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
        "Shorten it, or look for a quote that is never closed."
    )


def _around(line: str, at: int) -> str:
    return line[max(0, at - _SHOWN) : at + _SHOWN].strip().replace(_BAD, "\ufffd")


class TextFile:
    """Can be read any number of times, and holds one line in memory. `notes` shows any guess at its encoding."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name, self.encoding, self.notes = path, name, encoding or "utf-8", list[str]()
        with path.open("rb") as file:
            self.compressed = file.read(2) == b"\x1f\x8b"
        try:
            "".encode(self.encoding)
        except LookupError:
            raise LikewiseError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16, gbk or windows-1252.") from None
        plain_start, good, bad = self._survey()
        # A legacy encoding makes few valid UTF-8 characters by chance, and a stray byte leaves most of them whole.
        if bad > good and encoding is None:
            self._guess_encoding(plain_start)
            bad = self._survey()[2]
        if bad:
            self._refuse_bad_line()

    def _bytes(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path) if self.compressed else self.path.open("rb"))

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self._bytes(), self.encoding, _MARK_BAD, newline="")

    def _survey(self) -> tuple[int, int, int]:
        """Where the first bad bytes stand, the other characters past ASCII, and the bad places."""
        first = good = bad = 0
        with self.open() as text:
            for number, block in enumerate(iter(partial(text.read, _BLOCK), "")):
                # UTF-16 without a mark is valid UTF-8, but starts with a zero byte beside its first letter.
                block = _BAD + block if number == 0 and "\0" in block[:2] else block
                if not bad:
                    first += len(block.partition(_BAD)[0].encode(errors="replace"))
                bad += block.count(_BAD)
                good += len(block) - len(block.encode("ascii", "ignore")) - block.count(_BAD)
        return first, good, bad

    def _guess_encoding(self, first_bad: int) -> None:
        with self._bytes() as file:
            file.seek(max(0, first_bad - 4096))
            found = chardet.detect(file.read(_BLOCK), encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        self.encoding = found["encoding"] or self.encoding
        number, line = next(((at, line) for at, line in enumerate(self.lines(), 1) if not line.isascii()), (1, ""))
        shown = _around(line, next((at for at, letter in enumerate(line) if not letter.isascii()), 0))
        example = f", so line {number} reads {shown!r}" if shown else ""
        self.notes.append(
            f"it is not UTF-8, and was read as {self.encoding}{example}. If that is wrong, pass --encoding"
        )

    def _refuse_bad_line(self) -> None:
        number, line = next(((at, line) for at, line in enumerate(self.lines(), 1) if _BAD in line), (1, ""))
        raise LikewiseError(
            f"{self.name}, line {number}: this is not {self.encoding} text, at {_around(line, line.find(_BAD))!r}. "
            "Mend that line, or name the file's --encoding."
        )

    def lines(self) -> Iterator[str]:
        """Lines with their own ends, be they LF, CRLF or CR."""
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 2), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS + 1:
                    raise row_too_long(self.name, number)
                yield line.removeprefix("\ufeff")
