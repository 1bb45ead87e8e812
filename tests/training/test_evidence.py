import numpy as np
import pytest

from likewise import Matcher, read_pairs
from likewise.arrays import sigmoid
from likewise.kinds.yes_no import YesNo
from likewise.modeling.conflicts import NO_CAP
from likewise.modeling.heads import number_names
from likewise.rules.details import CONFLICTS
from likewise.scoring.backends.pytorch import probe_numbers
from likewise.training.tolerance import fit_with_conflicts, lift_unhelpful_conflicts
from tests.tiny import HEADLINES


@pytest.mark.parametrize(("label", "is_lifted"), [(1, True), (0, False)])
def test_a_guessed_conflict_that_costs_a_head_on_dev_is_lifted_and_an_exact_one_stays(trained, label, is_lifted):
    scorer = Matcher.from_pretrained(trained("bi")).scorer
    conflicts = scorer.trainable.classifier.conflicts
    conflicts.tolerance.data.fill_(-3)
    texts = [(f"The storm is {at} days away", f"The storm is not {at} days away") for at in range(2, 12)]
    texts += [(f"The storm is {at} days away", f"The storm is {at + 20} days away") for at in range(2, 12)]
    dev = read_pairs([{"text_a": a, "text_b": b, "label_event": label} for a, b in texts])
    lift_unhelpful_conflicts(scorer, scorer.trainable, dev.with_heads(scorer.decision.kinds))
    of_event, of_topic = (
        dict(zip(conflicts.names, conflicts.tolerance[scorer.decision.position(head)].tolist(), strict=True))
        for head in ("event", "topic")
    )
    assert of_event["denial, close"] == (NO_CAP if is_lifted else -3)
    assert of_event["number, close"] == -3 and set(of_topic.values()) == {-3}


@pytest.mark.parametrize("kind", ["denial", "opposite", "order", "number"])
@pytest.mark.parametrize(("yes_of_40", "is_refused"), [(20, True), (38, False)])
def test_a_reversal_is_refused_unless_the_labels_plainly_accept_it(kind, yes_of_40, is_refused):
    labels = np.r_[np.arange(40) < yes_of_40, np.arange(400) % 2][:, None].astype(float)
    likeness, values = np.r_[np.ones((40, 1)), 2 * labels[40:] - 1], np.zeros((len(labels), len(CONFLICTS)))
    values[:40, at := CONFLICTS.index(f"{kind}, close")] = 1
    _, tolerance = fit_with_conflicts(YesNo(), likeness, CONFLICTS, values, labels, 1.0, np.zeros(2))
    assert sigmoid(tolerance)[at] < 0.1 if is_refused else sigmoid(tolerance)[at] > 0.7


def test_the_openings_evidence_says_where_a_long_text_has_its_match_and_nothing_of_short_texts(trained):
    scorer, filler = Matcher.from_pretrained(trained("bi")).scorer, ". ".join(HEADLINES[60:100])
    asked = f"{HEADLINES[0]} today"
    pairs = [(asked, HEADLINES[1]), (asked, f"{HEADLINES[0]}. {filler}"), (asked, f"{filler}. {HEADLINES[0]}")]
    numbers = dict(zip(number_names(scorer.settings), probe_numbers(scorer, scorer.trainable, pairs).T, strict=True))
    assert not np.any([values[0] for name, values in numbers.items() if name.startswith("opening")])
    _, at_start, at_end = numbers["opening's recurs, higher"]
    assert at_end < at_start - 0.3
