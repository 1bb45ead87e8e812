"""A cache that reuses an answer only when it is sure: python examples/semantic_cache.py FOLDER

Questions come on standard input, one to a line. `likewise serve FOLDER --cache` offers the same cache over HTTP.
"""

import sys

import likewise


def expensive_answer(question: str) -> str:
    """Call your language model here."""
    return f"An answer to: {question}"


cache = likewise.Cache(sys.argv[1], max_error=0.02)
for question in filter(None, map(str.strip, sys.stdin)):
    if hit := cache.get(question):
        print("reused", hit.answer, sep="\t")
    else:
        cache.put(question, answer := expensive_answer(question))
        print("new", answer, sep="\t")
