"""Fits `likewise/records/name_weights.json`: how a name's similarity and its margins become a probability.

    python -m tools.fit_name_weights DATA

It uses Auto-FuzzyJoin's Wikipedia titles of countries and hospitals (CC BY-SA), and the names of the Chicago childcare
sites (MIT). Every other table of the benchmarks is left out.
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.known_tables import Clustered, Linked
from likewise import Matcher
from likewise.records.matching import Matching
from likewise.records.name_evidence import LEADS, WEIGHTS, leads, score_of
from likewise.records.rivals import Rivals
from likewise.records.running import Request
from likewise.scoring.starter import ENGLISH

# Users' tables are small as well as large, and anything from all to few of their records have a partner.
SHARES_GONE = (0.0, 0.5, 0.8)
SMALL_SIZES = (5, 20, 80)
SMALL_TABLES = 8

Examples = tuple[np.ndarray, np.ndarray]


def _split(table: Clustered) -> Linked:
    """Two tables of names, with one row of a cluster in each."""
    sides: tuple[dict[str, str], dict[str, str]] = {}, {}
    for row, cluster in zip(table.rows, table.truth, strict=True):
        if sides[0].setdefault(cluster, row["name"]).casefold() != row["name"].casefold():
            sides[1].setdefault(cluster, row["name"])
    left, right = ([{"id": cluster, "name": name} for cluster, name in side.items()] for side in sides)
    return Linked(left, right, {(cluster, cluster) for cluster in sides[1]})


def _small(tables: Linked, size: int, generator: random.Random) -> Linked:
    """A sample of the right table, against its partners and as many strangers."""
    right = generator.sample(tables.right, size)
    links = {link for link in tables.links if link[1] in {row["id"] for row in right}}
    kept = {first for first, _ in links} | {row["id"] for row in generator.sample(tables.left, size)}
    return Linked([row for row in tables.left if row["id"] in kept], right, links)


def _run(starter: Matcher, *sources: object) -> Matching:
    request = Request.of({"type": {"name": "name"}})
    return request.run(starter.scorer, request.read(sources))


def _link_examples(starter: Matcher, tables: Linked) -> Examples:
    sides = [[{"name": [*row.values()][1]} for row in side] for side in (tables.left, tables.right)]
    run, ids = _run(starter, *sides), [row["id"] for row in (*tables.left, *tables.right)]
    pairs, scores = run.judge.pairs, score_of(run.judge.evidence.measures)
    margins = leads(scores, Rivals(pairs, scores, len(run.records), 0.0).best(pairs))
    labels = [(ids[first], ids[second]) in tables.links for first, second in run.rows_of(slice(None)).tolist()]
    return np.column_stack([scores, margins]), np.array(labels)


def _versions(starter: Matcher, tables: Linked) -> Iterator[Examples]:
    """The small samples together count as one version."""
    generator = random.Random(0)
    for share in SHARES_GONE:
        thinned = tables.thinned(share, seed=0)
        yield _link_examples(starter, thinned)
        sizes = [size for size in SMALL_SIZES if size <= len(thinned.right)] * SMALL_TABLES
        inputs, labels = zip(
            *(_link_examples(starter, _small(thinned, size, generator)) for size in sizes), strict=True
        )
        yield np.vstack(inputs), np.concatenate(labels)


def _dedupe_examples(starter: Matcher, table: Clustered) -> Examples:
    run, truth = _run(starter, [{"name": row["name"]} for row in table.rows]), np.array(table.truth)
    return score_of(run.judge.evidence.measures)[:, None], np.equal(*truth[run.rows_of(slice(None)).T])


def _merged(tables: Linked) -> Clustered:
    """Both tables as one, less the left records without a partner, which are nearly all of that table."""
    partners = {second: first for first, second in tables.links}
    left = [row for row in tables.left if row["id"] in partners.values()]
    truth = [row["id"] for row in left] + [partners.get(row["id"], f"right {row['id']}") for row in tables.right]
    return Clustered([{"name": [*row.values()][1]} for row in (*left, *tables.right)], truth)


def _fitted(examples: list[Examples], names: list[str]) -> dict[str, float]:
    """Each set of examples has the same weight, by its matches."""
    inputs, labels = zip(*examples, strict=True)
    weights = np.concatenate([np.full(len(each), 100 / each.sum()) for each in labels])
    model = LogisticRegression(C=100, max_iter=1000).fit(np.vstack(inputs), np.concatenate(labels), weights)
    return dict(zip(["bias", *names], np.r_[model.intercept_, model.coef_[0]].round(2).tolist(), strict=True))


def main(data: Path) -> None:
    starter, childcare = Matcher.from_pretrained(ENGLISH), Clustered.read(data / "tables/childcare")
    titles = [Linked.read(data / f"tables/titles-{name}") for name in ("country", "hospital")]
    links = [each for tables in (*titles, _split(childcare)) for each in _versions(starter, tables)]
    duplicates = [_dedupe_examples(starter, table) for table in (*map(_merged, titles), childcare)]
    weights = {
        "link": _fitted(links, ["score", *LEADS]),
        "dedupe": _fitted(duplicates, ["score"]),
    }
    WEIGHTS.write_text(json.dumps(weights, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
