"""The rows of an index. Each has an id that stands once, and rows with equal texts share one stored text."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from ..data.arguments import as_texts
from ..data.records import id_key
from ..errors import LikewiseError
from ..scoring.protocol import Scorer
from .store import Store


class Collection:
    """`texts` and `ids` have an entry for each row, as it was given. `rows_of` has the rows of each stored text."""

    def __init__(self, store: Store, texts: Sequence[str] = (), ids: Sequence[Any] = ()) -> None:
        self.store, self.texts, self.ids = store, list[str](), list[Any]()
        self.rows_of, self._text_by_id = list[list[int]](), dict[str, str]()
        self._append(texts, as_texts(texts), ids)

    def _append(self, texts: Sequence[str], cleaned: Sequence[str], ids: Sequence[Any]) -> None:
        self.rows_of += [[] for _ in range(len(self.store.texts) - len(self.rows_of))]
        for row, (text, given) in enumerate(zip(cleaned, ids, strict=True), len(self.texts)):
            self.rows_of[self.store.numbers[text]].append(row)
            if given is not None:
                self._text_by_id[id_key(given)] = text
        self.texts += texts
        self.ids += ids

    def _new_rows(self, cleaned: Sequence[str], ids: Sequence[Any]) -> list[int]:
        rows, added = [], dict[str, str]()
        for row, (text, given) in enumerate(zip(cleaned, ids, strict=True)):
            known = None if given is None else self._text_by_id.get(id_key(given), added.get(id_key(given)))
            if known is None:
                rows.append(row)
                added[id_key(given)] = text
            elif known != text:
                raise LikewiseError(
                    f"The id {given!r} stands for two texts, {known[:40]!r} and {text[:40]!r}. "
                    "Nothing was added. Give each text its own id, or choose another column with --id."
                )
        return rows

    def _checked(self, ids: Sequence[Any] | None, wanted: int) -> list[Any]:
        if ids is None:
            free = (position for position in count(len(self.texts)) if str(position) not in self._text_by_id)
            return [next(free) for _ in range(wanted)]
        plain = [value.item() if isinstance(value, np.generic) else value for value in ids]
        if len(plain) != wanted or not all(isinstance(value, str | int | float | None) for value in plain):
            raise LikewiseError(f"Give one id, a string or a number, for each of the {wanted} texts.")
        return [None if value != value else value for value in plain]

    def add(self, scorer: Scorer, texts: Sequence[str], ids: Sequence[Any] | None) -> int:
        """Returns the number of rows added: one whose id and text are already here is passed over."""
        cleaned, ids = as_texts(texts), self._checked(ids, len(texts))
        rows = self._new_rows(cleaned, ids)
        if new := list({cleaned[row]: None for row in rows if cleaned[row] not in self.store.numbers}):
            self.store.extend(Store.of(scorer, new))
        self._append(*([column[row] for row in rows] for column in (texts, cleaned, ids)))
        return len(rows)
