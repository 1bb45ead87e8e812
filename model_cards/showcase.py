"""How a model does on built-in near misses, and one answer explained. No text of the user's is in either."""

from pathlib import Path
from typing import Any

import numpy as np

from ..matcher import Matcher


def showcase(matcher: Matcher) -> dict[str, Any]:
    """Each line of the file has a text, a near miss of it, and a control that means the same."""
    lines = Path(__file__).with_name("near_misses.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    missed, controls = (matcher.predict([(row[0], row[at]) for row in rows]).matches for at in (1, 2))
    head, verdict = list(matcher.explain(rows[0][0], rows[0][1]).heads.items())[-1]
    counts = zip(matcher.heads, np.sum(~missed, 0).tolist(), np.sum(controls, 0).tolist(), strict=True)
    return {
        "pairs": len(rows),
        "heads": {name: {"refused": refused, "accepted": accepted} for name, refused, accepted in counts},
        "example": {
            "texts": rows[0][:2],
            "head": head,
            "probability": round(verdict.probability, 3),
            "reasons": [{"text": reason.text, "share": round(reason.share, 2)} for reason in verdict.reasons],
        },
    }
