"""The saved rows that a batch of new ones could join, found without reading the others.

Two tables beside an index's rows make that possible: the hashes of each row's words, and the rows of each cluster.
Both are derived from the rows, and catch up with whatever another writer has added.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from ..search.collection import Collection, Entry
from ..search.encoding import Vectoriser
from ..search.filters import Filter
from ..search.vectors import nearest_in_blocks
from . import normalising, tfidf
from .candidates import NEIGHBOURS
from .matching import MEMBERS_COMPARED
from .saved_clusters import APART, CLUSTER, MERGES, own_fields

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS terms (hash INTEGER, position INTEGER, PRIMARY KEY (hash, position)) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS terms_by_row ON terms (position)",
    "CREATE TABLE IF NOT EXISTS members (cluster INTEGER, is_needed INTEGER, position INTEGER)",
    "CREATE INDEX IF NOT EXISTS members_by_cluster ON members (cluster, is_needed)",
    # A removed row leaves no hash of its words. Its cluster's number stays, so that it is never given out again.
    "CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON rows "
    "BEGIN DELETE FROM terms WHERE position = old.position; END",
    "INSERT OR IGNORE INTO about VALUES ('listed', 0)",
)
# An even sample of this many rows shows how common each value is.
_ROWS_SAMPLED = 2000
_MOST_TERMS = 32


def _term_hashes(values: Iterable[str]) -> set[int]:
    """Of a record's first words, and of each short value with its spaces closed up, as a phone or a code needs."""
    words = [normalising.words(str(value or "")).split() for value in values]
    terms = [term for each in words for term in (*each[:_MOST_TERMS], "".join(each[:_MOST_TERMS])) if term]
    return {int.from_bytes(hashlib.blake2b(term.encode(), digest_size=7).digest()) for term in terms}


class Neighbourhood:
    def __init__(self, collection: Collection) -> None:
        self.collection, self.db = collection, collection.db

    def catch_up(self) -> None:
        """Bring the two tables up to date. The other methods rely on that."""
        collection = self.collection
        with collection.transaction():
            for statement in _SCHEMA:
                self.db.execute(statement)
            (start,) = self._column("SELECT value FROM about WHERE name = 'listed'")
            for position, entry in collection.entries(start):
                self._list(position, entry)
            self.db.execute("UPDATE about SET value = ? WHERE name = 'listed'", [collection.next_position])

    def _column(self, query: str, *values: int) -> list[int]:
        return [value for (value,) in self.db.execute(query, values)]

    def _list(self, position: int, entry: Entry) -> None:
        fields = entry.fields or {}
        hashes = _term_hashes(own_fields(fields).values())
        self.db.executemany("INSERT INTO terms VALUES (?, ?)", ((each, position) for each in hashes))
        # A row that merges clusters, or was answered no, must be seen whenever its cluster is.
        is_needed = MERGES in fields or APART in fields
        numbers = [fields[CLUSTER], *fields.get(MERGES, ())] if CLUSTER in fields else []
        self.db.executemany("INSERT INTO members VALUES (?, ?, ?)", ((each, is_needed, position) for each in numbers))

    @property
    def next_number(self) -> int:
        return self._column("SELECT coalesce(max(cluster), -1) + 1 FROM members")[0]

    def _by_terms(self, records: Sequence[Iterable[str]]) -> list[int]:
        """For each record, the rows that share most with it. A term counts for more, the fewer rows hold it."""
        asked = [_term_hashes(record) for record in records]
        columns = {term: column for column, term in enumerate(set().union(*asked))}
        query = "SELECT position FROM terms WHERE hash = ? LIMIT ?"
        postings = [self._column(query, term, tfidf.MOST_POSTINGS + 1) for term in columns]
        lengths = np.array([len(rows) for rows in postings], dtype=int)
        positions, rows = np.unique(
            np.array([row for each in postings for row in each], dtype=int), return_inverse=True
        )
        weights = np.log(self.collection.next_position / lengths.clip(1) + 1).repeat(lengths).astype(np.float32)
        known = sparse.csc_matrix((weights, rows, np.r_[0, lengths.cumsum()]), (len(positions), len(columns)))
        places = [(row, columns[term]) for row, terms in enumerate(asked) for term in terms]
        ones = np.ones(len(places), dtype=np.float32), np.array(places, dtype=int).reshape(-1, 2).T
        queries = sparse.csr_matrix(ones, (len(asked), len(columns)))
        return positions[tfidf.nearest(queries, known, 2 * NEIGHBOURS)[:, 1]].tolist()

    def _by_vectors(self, texts: Sequence[str], vectoriser: Vectoriser) -> list[int]:
        numbers, _ = nearest_in_blocks(self.collection.vectors(Filter({})), vectoriser.stacked(texts)[0], NEIGHBOURS)
        query = "SELECT position FROM rows WHERE number = ? LIMIT 1"
        return [position for number in np.unique(numbers).tolist() for position in self._column(query, number)]

    def _with_their_clusters(self, positions: Iterable[int]) -> dict[int, Entry]:
        found, seen, waiting = dict[int, Entry](), set[int](), set(positions)
        query = "SELECT position FROM members JOIN rows USING (position) WHERE cluster = ? AND is_needed = ? LIMIT ?"
        while waiting:
            position = waiting.pop()
            found[position] = self.collection.entry_at(position)
            fields, more = found[position].fields or {}, list[int]()
            for number in {fields.get(CLUSTER, -1), *fields.get(MERGES, ())} - seen:
                seen.add(number)
                more += self._column(query, number, False, MEMBERS_COMPARED) + self._column(query, number, True, -1)
            more += [row for given in fields.get(APART, ()) for row in self.collection.rows_with_id(given)]
            waiting.update(row for row in more if row not in found)
        return found

    def around(
        self, records: Sequence[Iterable[str]], ids: Iterable[object], texts: Sequence[str], vectoriser: Vectoriser
    ) -> list[Entry]:
        """In the order in which they were saved. `texts` are those of the records, if their meaning is to count."""
        step = 1 + self.collection.next_position // _ROWS_SAMPLED
        query = "SELECT position FROM rows WHERE position >= ? ORDER BY position LIMIT 1"
        near = [row for start in range(0, self.collection.next_position, step) for row in self._column(query, start)]
        if step > 1:
            near += self._by_terms(records) + (self._by_vectors(texts, vectoriser) if texts else [])
            near += [row for given in ids for row in self.collection.rows_with_id(given)]
        return [entry for _, entry in sorted(self._with_their_clusters(near).items())]
