"""The rows of an index, in SQLite. Each has an id that stands once, and rows with equal texts share one stored text."""

import hashlib
import json
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.records import id_key
from ..data.texts import clean
from ..errors import LikewiseError
from .filters import Filter

# When SQLite moves a row, a copy can stay behind in the file. So users' data stands only in two tables that are
# appended to, and a removal overwrites it where it stands. `texts` and `rows` say which of it is in use.
_SCHEMA = """
CREATE TABLE about (name TEXT PRIMARY KEY, value);
CREATE TABLE field_names (name TEXT PRIMARY KEY);
CREATE TABLE text_data (number INTEGER PRIMARY KEY, text TEXT, vectors BLOB);
CREATE TABLE row_data (position INTEGER PRIMARY KEY, id TEXT, written TEXT, fields TEXT);
CREATE TABLE texts (number INTEGER PRIMARY KEY, hash BLOB UNIQUE);
CREATE TABLE rows (position INTEGER PRIMARY KEY, key BLOB, number INTEGER);
CREATE INDEX rows_by_id ON rows (key);
CREATE INDEX rows_by_text ON rows (number);
"""
_ROWS = (
    "SELECT position, id, text, written, fields FROM rows JOIN row_data USING (position) JOIN text_data USING (number)"
)
_SECONDS_WAITED, _BLOCK, _LEAST_COMPACTED = 600, 16_384, 400

# Vectors, and the number of each one's text.
Block = tuple[np.ndarray, np.ndarray]
Encode = Callable[[Sequence[str]], list[bytes]]


class Entry(NamedTuple):
    """A row as it was given. Unless it `has_id`, it gets its position as one."""

    text: str
    id: Any = None
    fields: Mapping[str, Any] | None = None
    has_id: bool = True


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _key(given: Any) -> bytes | None:
    return None if given is None else _hash(id_key(given))


def _zeroed(*columns: str) -> str:
    return ", ".join(f"{name} = iif({name} IS NULL, NULL, zeroblob(length(CAST({name} AS BLOB))))" for name in columns)


@contextmanager
def _failure_reported(file: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        advice = "Check the free disk space and the folder's permissions, or build the index again."
        raise LikewiseError(f"Can't use {file or 'the index'} ({error}). {advice}") from error


def _located(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, Entry]]:
    for position, given, text, written, fields in rows:
        yield position, Entry(json.loads(written) if written else text, json.loads(given), json.loads(fields or "{}"))


class Changes(NamedTuple):
    """Rows by their positions. A row that was updated stands in both."""

    added: dict[int, Entry]
    removed: dict[int, Entry]


class Collection:
    """In a file, or in memory. Callers take turns: it has no lock of its own."""

    def __init__(self, width: int, file: Path | None = None) -> None:
        self.width, self.file = width, file
        if file:
            # SQLite would create a missing file. Its URIs could forbid that, but can't name a Windows share.
            file.stat()
        self.db = sqlite3.connect(
            file or ":memory:", timeout=_SECONDS_WAITED, isolation_level=None, check_same_thread=False
        )
        self.db.executescript("PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF;")
        if file is None:
            self.db.executescript(_SCHEMA)
            self.db.execute("INSERT INTO about VALUES ('identity', ?), ('next', 0), ('removed', 0)", [uuid.uuid4().hex])
        self._version, self._blocks = -1, list[Block]()

    @classmethod
    @contextmanager
    def scratch(cls, width: int, file: Path) -> Iterator["Collection"]:
        """An empty one in a file that needn't outlive a crash. It holds texts, so it goes when the block ends."""
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        cls(width).write(file)
        collection = cls(width, file)
        try:
            collection.db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;")
            yield collection
        finally:
            collection.db.close()
            file.unlink(missing_ok=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.width, self.db.serialize())

    def _one(self, query: str, *values: Any) -> Any:
        return (self.db.execute(query, values).fetchone() or [None])[0]

    def __len__(self) -> int:
        return self._one("SELECT count(*) FROM rows")

    @property
    def identity(self) -> str:
        return self._one("SELECT value FROM about WHERE name = 'identity'")

    @property
    def next_position(self) -> int:
        return self._one("SELECT value FROM about WHERE name = 'next'")

    def size(self) -> int:
        return self._one("PRAGMA page_count") * self._one("PRAGMA page_size")

    def in_memory(self) -> "Collection":
        copy = Collection(self.width)
        with _failure_reported(self.file):
            self.db.backup(copy.db)
        return copy

    def write(self, file: Path) -> str:
        """Gives the copy's identity, which is its own."""
        with _failure_reported(file):
            self.db.execute("VACUUM INTO ?", [str(file)])
            copy, identity = Collection(self.width, file), uuid.uuid4().hex
            copy.db.execute("UPDATE about SET value = ? WHERE name = 'identity'", [identity])
            copy.db.close()
        return identity

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """All of it or none. "DEFERRED" is for reading: another process's change can't fall between two queries."""
        if self.db.in_transaction:
            yield
            return
        try:
            with _failure_reported(self.file), self.db:
                self.db.execute(f"BEGIN {mode}")
                yield
        except BaseException:
            self._version = -1
            raise

    @property
    def version(self) -> int:
        """It changes when another connection has written."""
        return self._one("PRAGMA data_version")

    def entries(self, start: int = 0) -> Iterator[tuple[int, Entry]]:
        return _located(self.db.execute(f"{_ROWS} WHERE position >= ? ORDER BY position", [start]))

    def entry_at(self, position: int) -> Entry:
        return next(_located(self.db.execute(f"{_ROWS} WHERE position = ?", [position])))[1]

    def positions(self) -> set[int]:
        return {position for (position,) in self.db.execute("SELECT position FROM rows")}

    def number_of(self, text: str) -> int | None:
        return self._one("SELECT number FROM texts WHERE hash = ?", _hash(text))

    def text_of_id(self, given: Any) -> str | None:
        return self._one("SELECT text FROM rows JOIN text_data USING (number) WHERE key = ?", _key(given))

    def vectors_of(self, texts: Sequence[str]) -> list[bytes]:
        return [self._one("SELECT vectors FROM text_data WHERE number = ?", self.number_of(text)) for text in texts]

    def texts_of(self, numbers: Sequence[int]) -> list[str]:
        query = "SELECT number, text FROM text_data WHERE number IN (SELECT value FROM json_each(?))"
        found = dict(self.db.execute(query, [json.dumps(numbers)]))
        return [found[number] for number in numbers]

    def field_names(self) -> list[str]:
        return [json.loads(name) for (name,) in self.db.execute("SELECT name FROM field_names")]

    def rows_of(self, text: str, where: Filter) -> list[tuple[int, Entry]]:
        rows = self.db.execute(f"{_ROWS} WHERE number = ? ORDER BY position", [self.number_of(text)])
        return list(_located(row for row in rows if where(row[-1])))

    def _read_vectors(self, after: int) -> None:
        query = "SELECT number, vectors FROM texts JOIN text_data USING (number) WHERE number > ? ORDER BY number"
        cursor = self.db.execute(query, [after])
        while part := cursor.fetchmany(_BLOCK):
            numbers, contents = zip(*part, strict=True)
            vectors = np.frombuffer(b"".join(contents), dtype=np.int8).reshape(-1, self.width)
            block = vectors, np.repeat(numbers, [len(content) // self.width for content in contents])
            if self._blocks and len(self._blocks[-1][0]) < _BLOCK:
                earlier = self._blocks.pop()
                block = np.concatenate([earlier[0], block[0]]), np.concatenate([earlier[1], block[1]])
            self._blocks.append(block)

    def vectors(self, where: Filter) -> list[Block]:
        """In blocks, with the number of each vector's text. They are read once, and then only what has changed."""
        if self._one("SELECT length(vectors) FROM texts JOIN text_data USING (number) LIMIT 1") == 0:
            raise LikewiseError(
                "These saved records were compared field by field, and can't be searched by their meaning. "
                "Give a table with their columns to `dedupe --against`, or run `likewise index` on their file."
            )
        if (version := self.version) != self._version:
            self._version, self._blocks = version, []
        self._read_vectors(int(self._blocks[-1][1][-1]) if self._blocks else 0)
        if not (where and self._blocks):
            return self._blocks
        rows, passes = (
            self.db.execute("SELECT number, fields FROM rows JOIN row_data USING (position)"),
            lru_cache(4096)(where),
        )
        allowed = np.array([number for number, fields in rows if passes(fields)], dtype=int)
        where.check(self.field_names())
        return _only(self._blocks, allowed, invert=False)

    def rows_with_id(self, given: Any) -> dict[int, Entry]:
        return dict(_located(self.db.execute(f"{_ROWS} WHERE key = ?", [_key(given)])))

    def _planned(self, entries: Sequence[Entry]) -> tuple[list[Entry], dict[int, Entry]]:
        """The entries to append, and the rows whose place they take. Those that change nothing are left out."""
        new, replaced = dict[str | int, Entry](), dict[int, Entry]()
        for at, entry in enumerate(entries):
            if not entry.has_id or entry.id is None:
                new[at] = entry
                continue
            key, saved = id_key(entry.id), self.rows_with_id(entry.id)
            known = new.get(key) or next(iter(saved.values()), None)
            if known is None:
                new[key] = entry
            elif clean(known.text) != clean(entry.text):
                raise LikewiseError(
                    f"The id {entry.id!r} stands for two texts, {known.text[:40]!r} and {entry.text[:40]!r}. "
                    "Nothing was added. Give each text its own id, or choose another column with --id."
                )
            elif entry.fields is not None and json.dumps(entry.fields) != json.dumps(known.fields or {}):
                new[key] = known._replace(fields=entry.fields)
                replaced |= {position: row for position, row in saved.items() if row.text == known.text}
        return list(new.values()), replaced

    def _unstored(self, entries: Sequence[Entry]) -> list[str]:
        return [text for text in dict.fromkeys(clean(entry.text) for entry in entries) if self.number_of(text) is None]

    def missing_texts(self, entries: Sequence[Entry]) -> list[str]:
        """Those that need vectors. An id that `add` would refuse is refused here, before they are encoded."""
        with self.transaction("DEFERRED"):
            return self._unstored(self._planned(entries)[0])

    def free_ids(self) -> Iterator[int]:
        """For rows that come without one."""
        return (position for position in count(self.next_position) if self.text_of_id(position) is None)

    def _insert(self, entries: Sequence[Entry]) -> dict[int, Entry]:
        start, free, inserted = self.next_position, self.free_ids(), {}
        for position, entry in enumerate(entries, start):
            text, given = clean(entry.text), entry.id if entry.has_id else next(free)
            written = None if text == entry.text else json.dumps(entry.text)
            fields = json.dumps(entry.fields, separators=(",", ":")) if entry.fields else None
            self.db.execute("INSERT INTO row_data VALUES (?, ?, ?, ?)", [position, json.dumps(given), written, fields])
            self.db.execute("INSERT INTO rows VALUES (?, ?, ?)", [position, _key(given), self.number_of(text)])
            inserted[position] = entry if entry.has_id else entry._replace(id=given)
        names = dict.fromkeys(name for entry in entries for name in entry.fields or ())
        self.db.executemany("INSERT OR IGNORE INTO field_names VALUES (?)", ([json.dumps(name)] for name in names))
        self.db.execute("UPDATE about SET value = ? WHERE name = 'next'", [start + len(entries)])
        return inserted

    def add(self, entries: Sequence[Entry], vectors: Mapping[str, bytes], as_they_are: bool = False) -> Changes:
        """`vectors` has those of the missing texts. `as_they_are` lets ids repeat, as format 1 did."""
        with self.transaction():
            new, replaced = (entries, {}) if as_they_are else self._planned(entries)
            for text in self._unstored(new):
                data = text, vectors[text]
                number = self.db.execute("INSERT INTO text_data (text, vectors) VALUES (?, ?)", data).lastrowid
                self.db.execute("INSERT INTO texts VALUES (?, ?)", [number, _hash(text)])
            added = self._insert(new)
            self.erase(list(replaced))
        return Changes(added, replaced)

    def erase(self, positions: Sequence[int]) -> None:
        numbers = {self._one("SELECT number FROM rows WHERE position = ?", position) for position in positions}
        self.db.executemany("DELETE FROM rows WHERE position = ?", zip(positions))
        unused = [number for number in numbers if not self._one("SELECT 1 FROM rows WHERE number = ?", number)]
        self.db.executemany("DELETE FROM texts WHERE number = ?", zip(unused))
        self.db.executemany(f"UPDATE text_data SET {_zeroed('text', 'vectors')} WHERE number = ?", zip(unused))
        self.db.executemany(
            f"UPDATE row_data SET {_zeroed('id', 'written', 'fields')} WHERE position = ?", zip(positions)
        )
        self.db.execute("UPDATE about SET value = value + ? WHERE name = 'removed'", [len(positions)])
        if unused:
            self._blocks = _only(self._blocks, np.array(unused, dtype=int), invert=True)

    def remove(self, ids: Sequence[Any]) -> Changes:
        """An id that isn't here is passed over."""
        with self.transaction():
            removed = {position: row for given in ids for position, row in self.rows_with_id(given).items()}
            self.erase(list(removed))
        return Changes({}, removed)

    def compact(self) -> None:
        """Give back the room of removed rows, once they are most: the cost is then in proportion to the removals."""
        removed = self._one("SELECT value FROM about WHERE name = 'removed'")
        if removed < _LEAST_COMPACTED or removed < len(self):
            return
        with self.transaction():
            self.db.execute("DELETE FROM row_data WHERE position NOT IN (SELECT position FROM rows)")
            self.db.execute("DELETE FROM text_data WHERE number NOT IN (SELECT number FROM texts)")
            self.db.execute("UPDATE about SET value = 0 WHERE name = 'removed'")
        with _failure_reported(self.file):
            self.db.execute("VACUUM")


def _only(blocks: list[Block], numbers: np.ndarray, invert: bool) -> list[Block]:
    masks = (np.isin(owners, numbers, invert=invert) for _, owners in blocks)
    return [
        block if mask.all() else (block[0][mask], block[1][mask])
        for block, mask in zip(blocks, masks, strict=True)
        if mask.any()
    ]


def _restored(width: int, content: bytes) -> Collection:
    collection = Collection(width)
    source = sqlite3.connect(":memory:")
    # A database that is deserialised in place could not grow past a gigabyte.
    source.deserialize(content)
    source.backup(collection.db)
    source.close()
    return collection
