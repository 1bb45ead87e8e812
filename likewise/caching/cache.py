"""`Cache`: reuses an answer for a question that means the same, and keeps a bound on how often that is wrong."""

import hashlib
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from ..data.arguments import as_texts
from ..data.texts import text_key
from ..errors import LikewiseError
from ..index import Index
from ..matcher import Matcher, matcher_for
from ..scoring.starter import Starting
from ..search.collection import Entry
from ..storage.layouts import INDEX, layout_of
from ..storage.outputs import PathLike
from ..storage.staging import found_again
from .guard import neighbours
from .near_misses import are_one_answer, is_near_miss
from .scopes import Scopes, one_vector

_FIELDS = {"answer", "scope", "group", "stored"}


@dataclass(frozen=True)
class CacheHit:
    """The `answer` that was stored for `question`, and the probability that it is right for what was `asked`."""

    answer: Any
    question: str
    probability: float
    asked: str
    scope: str | None


def _digest(*parts: Any) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=7).digest())


def _scope_name(scope: str | None) -> str:
    if not isinstance(scope, str | None):
        raise LikewiseError(f"A scope is a string, and not a {type(scope).__name__}.")
    return json.dumps(scope)


def _row_id(question: str, scope: str | None) -> str:
    """Case, spacing and a last question mark or full stop make no other question."""
    plain = text_key(question).rstrip(" ?.？。") or question
    return hashlib.blake2b(json.dumps([_scope_name(scope), plain]).encode(), digest_size=16).hexdigest()


class Cache:
    """Is kept in an index, and is safe to share between threads and processes.

    Args:
        folder: made at the first `put`.
        model: the model that a new cache keeps. By default the starter for its first question's language.
        max_error: the highest share of hits that may be wrong. Each scope learns from its own rows how to keep it.
        ttl: the seconds after which a row expires.
        max_rows: past this many, the oldest rows are dropped.
        placement: `device`, `dtype`, `fast`, `reader` and `glossary`, as for `Matcher.from_pretrained`.
    """

    def __init__(
        self,
        folder: PathLike,
        model: Matcher | PathLike | None = None,
        *,
        max_error: float = 0.02,
        ttl: float | None = None,
        max_rows: int | None = None,
        **placement: Any,
    ) -> None:
        if not 0 <= max_error < 1 or any(limit is not None and not limit > 0 for limit in (ttl, max_rows)):
            raise LikewiseError("max_error is a share from 0 to below 1, and ttl and max_rows must be above 0.")
        self.folder, self.max_error, self.ttl, self.max_rows = Path(folder).expanduser(), max_error, ttl, max_rows
        self._model, self._placement, self._lock = model, placement, threading.RLock()
        self._index: Index | None = None
        self._scopes: Scopes | None = None
        self._counts = Counter[str]()
        self._opened()

    def _create(self, question: str) -> None:
        index = Index(matcher_for(self._model, [question], **self._placement))
        try:
            index.save(self.folder)
        except LikewiseError:
            # Another process may have made it first.
            if layout_of(self.folder) is not INDEX:
                raise

    def _opened(self) -> Index | None:
        with self._lock:
            if self._index is None and layout_of(found_again(self.folder)) is INDEX:
                # A reader and a glossary were built into the folder's model when it was made.
                placement = {name: value for name, value in self._placement.items() if name not in Starting._fields}
                index = Index.load(self.folder, self._model, writable=True, **placement)
                if len(index) and set(index.collection.field_names()) != _FIELDS:
                    raise LikewiseError(f"{self.folder} is an index of other rows, and no cache. Choose a new folder.")
                self._index = index
            return self._index

    @contextmanager
    def _current(self, index: Index, mode: str = "DEFERRED") -> Iterator[Scopes]:
        """The rows as they are now, in one transaction."""
        with index.rows.lock:
            if self._scopes is None or self._scopes.collection is not index.collection:
                self._scopes = Scopes(index.collection)
            scopes = self._scopes
            try:
                with scopes.collection.transaction(mode):
                    scopes.catch_up()
                    yield scopes
            except BaseException:
                self._scopes = None
                raise
            if mode != "DEFERRED":
                scopes.collection.compact()

    def _is_expired(self, stored: float) -> bool:
        return self.ttl is not None and time.time() - stored > self.ttl

    def _expired(self, scopes: Scopes) -> list[int]:
        return list(takewhile(lambda position: self._is_expired(scopes.rows[position][1]), scopes.rows))

    def _drop(self, scopes: Scopes, positions: list[int]) -> int:
        scopes.collection.erase(positions)
        scopes.forget(positions)
        return len(positions)

    def _nearest(self, index: Index, vector: bytes, scope: str | None) -> tuple[Entry | None, float | None]:
        """The scope's nearest row and, if the guard lets its answer be reused, the probability that it is right."""
        with self._current(index) as scopes:
            if (rows := scopes.by_name.get(_scope_name(scope))) is None:
                return None, None
            places, cosines = neighbours(rows.vectors, one_vector(vector, scopes.collection.width))
            guard = rows.guard(self.max_error)
            probability = guard.probability(cosines, rows.groups[places]) if guard else None
            return scopes.collection.entry_at(rows.positions[places[0]]), probability

    def _find(self, index: Index, question: str, scope: str | None) -> CacheHit | None:
        with self._current(index) as scopes:
            entry, probability = (
                next(iter(scopes.collection.rows_with_id(_row_id(question, scope)).values()), None),
                1.0,
            )
        is_plain = entry is not None
        if not is_plain:
            entry, found = self._nearest(index, index.vectoriser([question])[0], scope)
            probability = found or 0.0
        if not (probability and entry and entry.fields) or entry.fields["answer"] is None:
            return None
        is_doubtful = not is_plain and is_near_miss(index.matcher.scorer, question, entry.text)
        if is_doubtful or self._is_expired(entry.fields["stored"]):
            return None
        return CacheHit(entry.fields["answer"], entry.text, probability, question, scope)

    def get(self, question: str, scope: str | None = None) -> CacheHit | None:
        """The answer to a question that means the same, from this `scope` alone, or None."""
        (text,), index = as_texts([question]), self._opened()
        hit = self._find(index, text, scope) if index is not None and text else None
        with self._lock:
            self._counts["hits" if hit else "misses"] += 1
        return hit

    def _group_of(self, index: Index, vector: bytes, answer: Any, scope: str | None) -> int:
        """That of the nearest question, if its answer says the same in other words. Equal answers share one anyway."""
        group = _digest(answer)
        with self._current(index) as scopes:
            rows = scopes.by_name.get(_scope_name(scope))
            if rows is None or not isinstance(answer, str) or group in rows.groups:
                return group
            places, _ = neighbours(rows.vectors, one_vector(vector, scopes.collection.width))
            fields = scopes.collection.entry_at(rows.positions[places[0]]).fields or {}
        is_same = isinstance(fields["answer"], str) and are_one_answer(index.matcher.scorer, answer, fields["answer"])
        return fields["group"] if is_same else group

    def _store(self, question: str, answer: Any, scope: str | None) -> None:
        """An answer of None marks a question that no stored answer suits."""
        (text,) = as_texts([question])
        row_id = _row_id(text, scope)
        if not text:
            raise LikewiseError("A question must not be empty.")
        with self._lock:
            if self._opened() is None:
                self._create(text)
        index = self._opened()
        assert index is not None
        (vector,) = index.vectoriser([text])
        group = _digest(None, row_id) if answer is None else self._group_of(index, vector, answer, scope)
        with self._current(index, "IMMEDIATE") as scopes:
            self._drop(scopes, [*{*scopes.collection.rows_with_id(row_id), *self._expired(scopes)}])
            if self.max_rows:
                self._drop(scopes, [*islice(scopes.rows, max(0, len(scopes.rows) + 1 - self.max_rows))])
            fields = {"answer": answer, "scope": _scope_name(scope), "group": group, "stored": time.time()}
            scopes.collection.add([Entry(text, row_id, fields)], {text: vector})

    def put(self, question: str, answer: Any, scope: str | None = None) -> None:
        """Store an answer, in place of any that the question had. It is on the disk when this returns.

        Args:
            question: a text.
            answer: a text, or anything else that JSON can hold but None.
            scope: such as a tenant's name. A question gets answers from its own scope alone.
        """
        try:
            plain = json.loads(json.dumps(answer, allow_nan=False))
        except TypeError, ValueError:
            plain = None
        if plain is None:
            raise LikewiseError("An answer is a text, or anything else that JSON can hold but None.")
        self._store(question, plain, scope)

    def feedback(self, hit: CacheHit, right: bool) -> None:
        """Say whether a hit was right. The cache learns from it, and never repeats a wrong one."""
        self._store(hit.asked, hit.answer if right else None, hit.scope)

    def delete(self, question: str, scope: str | None = None) -> bool:
        """Take a question out of the cache and its files, and say whether it was there."""
        if (index := self._opened()) is None:
            return False
        with self._current(index, "IMMEDIATE") as scopes:
            return bool(self._drop(scopes, [*scopes.collection.rows_with_id(_row_id(as_texts([question])[0], scope))]))

    def clear(self, starting_with: str | None = None) -> int:
        """Take out all rows, or those of the scopes that start with this text, and give their number."""
        if (index := self._opened()) is None:
            return 0
        prefix = "" if starting_with is None else _scope_name(starting_with)[:-1]
        with self._current(index, "IMMEDIATE") as scopes:
            return self._drop(
                scopes, [position for position, (name, _) in scopes.rows.items() if name.startswith(prefix)]
            )

    def __len__(self) -> int:
        if (index := self._opened()) is None:
            return 0
        with self._current(index) as scopes:
            return len(scopes.rows) - len(self._expired(scopes))

    def __bool__(self) -> bool:
        return True

    def stats(self) -> dict[str, int]:
        """Its rows, and the hits and misses since it was opened."""
        return {"rows": len(self), "hits": self._counts["hits"], "misses": self._counts["misses"]}
