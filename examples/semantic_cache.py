"""A cache that reuses an answer only when it is sure: python examples/semantic_cache.py PAIRS FOLDER

PAIRS is a file of labelled pairs of questions. The threshold is chosen so that 95% of the reused answers are right.
Questions come on standard input, one to a line. `likewise serve FOLDER --writable` offers the same index over HTTP.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import likewise


def expensive_answer(question: str) -> str:
    """Call your language model here."""
    return f"An answer to: {question}"


def cached_answer(index: likewise.Index, question: str) -> tuple[str, bool]:
    for hit in index.search([question], top_k=1)[0]:
        if hit.matches.all() and not hit.truncated:
            return hit.fields["answer"], True
    answer = expensive_answer(question)
    index.add([question], fields=[{"answer": answer}])
    return answer, False


pairs, folder = sys.argv[1:]
if not Path(folder).exists():
    with TemporaryDirectory() as scratch:
        likewise.train(pairs, Path(scratch) / "guard", precision=0.95, epochs=1).index([]).save(folder)
cache = likewise.Index.load(folder, writable=True)
for line in filter(str.strip, sys.stdin):
    answer, is_reused = cached_answer(cache, line.strip())
    print("reused" if is_reused else "new", answer, sep="\t")
