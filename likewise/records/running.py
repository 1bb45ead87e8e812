"""From what a caller passes to a run of the pipeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from ..data.answers import read_answers
from ..data.pairs import Edge
from ..data.record_sets import RecordSet, read_alone, read_both
from ..data.records import id_key
from ..data.texts import clean
from ..errors import LikewiseError
from ..scoring.decision import Threshold
from ..scoring.scorer import Scorer
from ..scoring.starter.adapting import adapted
from ..search.checkpoint import Checkpoint
from ..tables.options import ReadOptions
from ..tables.table import is_blank
from ..terminal import note
from .judge import Job
from .learnt import Learnt
from .matching import Matching
from .schema import FieldOptions

# A model, or what gives the default starter for some texts.
ModelSource = Scorer | Callable[[Sequence[str]], Scorer]


@dataclass(frozen=True)
class Request:
    """The keywords that `dedupe`, `link` and `Labeller` share."""

    reading: ReadOptions
    fields: FieldOptions
    head: str | None = None
    threshold: Threshold = None
    many: bool = False
    quick: bool = False
    kept_in: Path | None = None
    learnt: Learnt | None = None
    settled: int = 0
    ray: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Request:
        rest = dict(keywords)
        names = ("head", "threshold", "many", "quick", "kept_in", "learnt", "ray")
        own = {name: rest.pop(name) for name in names if name in rest}
        fields = FieldOptions.taken_from(rest)
        return cls(ReadOptions.of(rest), fields, **own)

    def read(self, sources: Sequence[Any], with_ids: bool = True) -> list[RecordSet]:
        if len(sources) == 1:
            return [read_alone(sources[0], self.reading, with_ids)]
        if len(sources) > 2:
            raise LikewiseError("Give one table, to find its duplicates, or two, to link them.")
        return [*read_both(sources[0], sources[1], self.reading)]

    def start(self, model: ModelSource, tables: Sequence[RecordSet], known: Sequence[Edge] = ()) -> Matching:
        loaded: list[Scorer] = []

        def load(texts: Sequence[str]) -> Scorer:
            if not loaded:
                loaded.append(adapted(model if isinstance(model, Scorer) else model(texts), texts))
            return loaded[0]

        trained = None
        if isinstance(model, Scorer):
            model.decision.deciding(self.head)
            trained = None if model.is_starter else model
        learnt, fields = self.learnt, self.fields
        if learnt and learnt.fits([[*table.fields] for table in tables]):
            fields = learnt.under(fields)
        elif learnt:
            note("The model was saved from another job or other columns, so its weights for the fields are not used.")
            learnt = None
        checkpoint = Checkpoint(self.kept_in)
        job = Job(
            load, trained, self.head, self.threshold, self.many, self.quick, checkpoint, learnt, self.settled, self.ray
        )
        return Matching(tables, fields, job, known)

    def run(self, model: ModelSource, tables: Sequence[RecordSet], labels: Any = None) -> Matching:
        answers = read_answers(labels, tables)
        matching = self.start(model, tables, list(answers))
        matching.learn(answers)
        return matching


def _values(record: Mapping[str, Any], table: RecordSet) -> dict[str, str]:
    return {name: "" if is_blank(record.get(name)) else clean(str(record[name])) for name in table.fields}


def _position(record: Mapping[str, Any], table: RecordSet) -> int | None:
    """A record's id says which of several equal rows it is."""
    values = _values(record, table)
    by_id = None if table.id_column is None else table.positions.get(id_key(record.get(table.columns[table.id_column])))
    rows = chain([] if by_id is None else [by_id], range(len(table)))
    return next((row for row in rows if table.record(row) == values), None)


def suits(matching: Matching, first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether the records have the columns of the run's tables, and no others."""
    sides = (first, matching.tables[0]), (second, matching.tables[-1])
    return all(set(table.fields) <= set(record) <= set(table.columns) for record, table in sides)


def with_records(matching: Matching, first: Mapping[str, Any], second: Mapping[str, Any]) -> tuple[Matching, Edge]:
    """The run and the two records' rows in it. If its tables lack a record, it is run again with that one added."""
    tables, positions = list(matching.tables), []
    for side, record in ((0, first), (-1, second)):
        if not set(record) & set(tables[side].fields):
            raise LikewiseError(f"A record has none of the columns {[*tables[side].fields]} of {tables[side].name}.")
        if (position := _position(record, tables[side])) is None:
            position, tables[side] = len(tables[side]), tables[side].with_row(_values(record, tables[side]))
        positions.append(position)
    edge = positions[0], positions[1] + len(tables[0]) * (len(tables) == 2)
    if all(new is old for new, old in zip(tables, matching.tables, strict=True)):
        return matching, edge
    added = (len(tables[0]) - len(matching.tables[0])) * (len(tables) == 2)
    answers = {(one, two + added): is_same for (one, two), is_same in matching.answers.items()}
    grown = Matching(tables, matching.fields, matching.job, [*answers, edge])
    grown.learn(answers)
    return grown, edge
