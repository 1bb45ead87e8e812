import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from likewise import Matcher
from likewise.inputs.joint_reading import share
from likewise.inputs.ragged import Side, batches_under
from likewise.modeling import ARCHITECTURES, BiEncoderForSequenceClassification, base
from likewise.modeling.evidence import order_evidence, text_cosine, token_evidence
from likewise.modeling.fast_layers import dropout, linear
from tests.tiny import HEADLINES, PAIRS, run_python, save_backbone

AWKWARD = [
    (" ".join(HEADLINES[:90]), HEADLINES[3]),
    (" ".join(HEADLINES[:20]), " ".join(HEADLINES[10:40])),
    ("rates [SEP] rise", "  cafe\u0301 [PAD] "),
    (HEADLINES[0], HEADLINES[0]),
    ("天气", "你好"),
]
OTHER_LOADERS = """
import json, sys, torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoModel, AutoTokenizer, pipeline
pairs, results = json.loads(sys.argv[1]), []
for folder in sys.argv[2:]:
    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    inputs = tokenizer(*map(list, zip(*pairs)), padding=True, return_tensors="pt")
    classify = pipeline("text-classification", folder, trust_remote_code=True, top_k=None)
    rows = classify([{"text": a, "text_pair": b} for a, b in pairs])
    answers = [{one["label"]: one["score"] for one in row} for row in rows]
    results.append({
        "AutoModel": model(**inputs).logits.sigmoid().tolist(),
        "ids alone": model(inputs["input_ids"]).logits.sigmoid().tolist(),
        "pipeline": [[row["topic"], row["event"]] for row in answers],
        "CrossEncoder": CrossEncoder(folder, trust_remote_code=True).predict(pairs).tolist(),
    })
vectors = SentenceTransformer(sys.argv[2], trust_remote_code=True).encode([a for a, _ in pairs])
print(json.dumps([results, vectors.tolist()]))
"""


def encode(tokenizer, pairs):
    return tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")


def test_every_loader_agrees_without_likewise(trained):
    pairs, folders = PAIRS[:6] + AWKWARD, [trained("bi"), trained("cross")]
    results, vectors = json.loads(
        run_python("-c", OTHER_LOADERS, json.dumps(pairs), *folders, without_likewise=True).stdout
    )
    for folder, loaders in zip(folders, results, strict=True):
        expected = Matcher.from_pretrained(folder).predict(pairs).probabilities
        assert expected[:6].std() > 0.005
        for loader, probabilities in loaders.items():
            np.testing.assert_allclose(probabilities, expected, atol=1e-4, err_msg=loader)
    scorer = Matcher.from_pretrained(folders[0]).scorer
    np.testing.assert_allclose(vectors[:6], scorer.embed([a for a, _ in pairs[:6]]).vectors, atol=2e-3)


def test_the_auto_classes_need_no_remote_code(folder):
    expected = ARCHITECTURES[folder.name]
    assert type(AutoConfig.from_pretrained(folder)) is expected.config_class
    assert (
        type(AutoModel.from_pretrained(folder))
        is type(AutoModelForSequenceClassification.from_pretrained(folder))
        is expected
    )


def test_the_packed_encoder_equals_the_backbone_in_states_and_gradients(tmp_path):
    # Wide enough for the oneDNN kernels.
    model, tokenizer = BiEncoderForSequenceClassification.from_backbone(
        save_backbone(tmp_path, hidden_size=128, intermediate_size=160)
    )
    inputs, results = tokenizer(HEADLINES[:7], padding=True, return_tensors="pt"), []
    for network in (model, model.backbone):
        model.zero_grad()
        states = network(**inputs).last_hidden_state[inputs["attention_mask"].bool()]
        states[:, ::3].square().mean().backward()
        results.append([states, *(weight.grad for weight in model.backbone.parameters())])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("gated", [False, True])
def test_the_cross_encoder_makes_real_segment_ids(backbone, gated):
    model, tokenizer = ARCHITECTURES["cross"].from_backbone(backbone, gated=gated, symmetric=False)
    seen = []
    model.backbone.embeddings.token_type_embeddings.register_forward_pre_hook(
        lambda _, ids: seen.append(ids[0][0].tolist())
    )
    model(tokenizer("storm storm", "river", return_tensors="pt")["input_ids"])
    assert seen[0][: 6 + gated] == [0, 0, 0, 0] + [1] * (2 + gated)


def test_with_its_gates_shut_the_cross_encoder_reads_each_text_as_if_alone(backbone):
    (cross, _), (bi, _) = (ARCHITECTURES[name].from_backbone(backbone) for name in ("cross", "bi"))

    def states(model):
        return model.reader.read_pairs(model.run_encoder, [([50, 60, 70], [80, 90])]).states

    cross.gates.data.fill_(-10)
    torch.testing.assert_close(states(cross), states(bi))
    cross.gates.data.zero_()
    assert not torch.allclose(states(cross), states(bi), atol=1e-4)


def test_blank_labels_add_nothing_and_the_count_divides(folder):
    model, inputs = AutoModel.from_pretrained(folder), encode(AutoTokenizer.from_pretrained(folder), PAIRS[:2])
    model.forget_decision()
    model.calibration.implies = []
    labels = torch.tensor([[1, -100], [-100, 0]])
    output = model(**inputs, labels=labels)
    expected = torch.nn.functional.binary_cross_entropy_with_logits(output.logits.diagonal(), torch.tensor([1.0, 0.0]))
    torch.testing.assert_close(output.loss, expected)
    torch.testing.assert_close(model(**inputs, labels=labels, num_items_in_batch=8).loss, expected / 4)
    assert model(**inputs, labels=torch.full((2, 2), -100)).loss == 0


def test_a_bare_backbone_or_a_missing_weight_is_an_error(backbone, copy):
    with pytest.raises(ValueError, match="from_backbone"):
        BiEncoderForSequenceClassification.from_pretrained(backbone)
    weights = load_file(copy / "model.safetensors")
    save_file({name: weight for name, weight in weights.items() if "probe" not in name}, copy / "model.safetensors")
    with pytest.raises(ValueError, match="lacks weights"):
        AutoModel.from_pretrained(copy)


def test_alignment_evidence_by_its_definition():
    unknown = 9
    first, second = torch.tensor([[1, 2, 3, 4, unknown, -1]]), torch.tensor([[4, 1, 2, 3, unknown, -1]])
    cosines = torch.linspace(0, 1, 36).view(1, 6, 6)
    left, right = token_evidence(first, second, cosines, unknown)
    torch.testing.assert_close(left[0, :, 0], cosines[0, :, -1])
    assert left[0, :, 1:5].T.tolist() == [
        [1, 1, 1, 1, 0, 0],
        [1, 1, 0, 0, 0, 0],
        [1, 0, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0],
    ]
    assert right[0, :, 4].tolist() == [1, 0, 0, 0, 0, 0]


def test_order_evidence_sees_swapped_words():
    aligned = torch.eye(4)[None, [0, 1, 3, 2]]
    assert order_evidence(aligned)[0].T.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0]]


def test_a_rare_token_weighs_more_than_a_common_one(matcher):
    common, rare = matcher.scorer.trainable.classifier.rarity(torch.tensor(matcher.scorer.tokenizer(["the storm"])[0]))
    assert 0 < common < rare <= 1


def test_one_matching_window_counts_in_the_cosine():
    short, long = Side(None, None, torch.eye(4)[None, :1]), Side(None, None, torch.eye(4)[None])
    assert text_cosine(short, long).item() == text_cosine(long, short).item() == pytest.approx((0.5 + 1) / 2)


@pytest.mark.parametrize(
    ("lengths", "kept"), [((3, 4), (3, 4)), ((2, 50), (2, 8)), ((50, 2), (8, 2)), ((9, 50), (5, 5))]
)
def test_a_short_side_gives_its_room_to_the_long_one(lengths, kept):
    assert share(10, *lengths) == kept


def test_batches_keep_to_the_token_budget():
    lengths = np.random.default_rng(0).integers(1, 60, 500)
    batches = list(batches_under(200, lengths))
    assert sorted(np.concatenate(batches)) == list(range(500))
    assert all(len(batch) * lengths[batch].max() <= 200 for batch in batches)
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.05 * lengths.sum()


def test_the_fast_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    layer, ones = torch.nn.Dropout(0.1), torch.ones(301, 1001)
    dropped = dropout(layer, ones)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean().item() == pytest.approx(1, abs=0.003)
    assert dropout(layer.eval(), ones).equal(ones)


def test_a_replaced_linear_layer_is_called():
    class Adapted(torch.nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs) + 1

    layer, inputs = Adapted(128, 128), torch.ones(2, 128)
    assert linear(layer, inputs).equal(layer(inputs))


def test_recomputing_activations_gives_the_same_gradient(folder, monkeypatch):
    model, inputs = AutoModel.from_pretrained(folder), encode(AutoTokenizer.from_pretrained(folder), AWKWARD[:2])
    gradients = []
    for budget in (10**6, 100):
        monkeypatch.setattr(base, "CPU_TOKEN_BUDGET", budget)
        monkeypatch.setattr(base, "_KEPT_TOKEN_PAIRS", budget)
        model.zero_grad()
        model(**inputs, labels=torch.ones(2, 2)).loss.backward()
        gradients.append([weight.grad for weight in model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
