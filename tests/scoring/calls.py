"""What the executor's tests run in workers. It imports no torch, so they start quickly."""

import os
import signal


def process_id(scorer):
    return os.getpid()


def die_once(scorer, mark, pairs):
    """The mark is named after the test's own process, which stays alive."""
    if not mark.exists() and os.getpid() != int(mark.stem):
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return scorer.score(pairs).logits
