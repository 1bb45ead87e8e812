import copy
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, kl_divergence

import likewise
from likewise import Matcher, Recipe, read_pairs
from likewise.data.pairs import Pairs
from likewise.inputs.ragged import Side
from likewise.kinds.kind import heads_of
from likewise.kinds.yes_no import YesNo
from likewise.modeling import ARCHITECTURES
from likewise.modeling.coattention import CoAttention
from likewise.modeling.evidence import alignment, token_cosines
from likewise.modeling.losses import summed_loss
from likewise.training.arguments import training_arguments
from likewise.training.batches import PairCollator
from likewise.training.methods import CrossLabelling, RDrop, Replay, Swapping
from likewise.training.methods.fgm import adversarial_step
from likewise.training.methods.method import Context
from likewise.training.probe import choose_c
from tests.tiny import DEV, EXAMPLES, PAIRS, TEST, TRAIN

NAN, HEADS = np.nan, heads_of(dict.fromkeys(["topic", "event"], YesNo()))
LOGITS, LABELS = torch.tensor([[2.0, -1.0], [0.5, 3.0]]), torch.tensor([[1.0, 1.0], [0.0, -100]])


@pytest.fixture
def built(backbone):
    def build(architecture="bi", **settings):
        model, tokenizer = ARCHITECTURES[architecture].from_backbone(backbone, ["topic", "event"], **settings)
        torch.nn.init.normal_(model.classifier.output.weight, std=0.1)
        return model, PairCollator(tokenizer)(read_pairs(TRAIN).to_dataset().to_list()[:6])

    return build


def sides(count=3):
    generator = torch.Generator().manual_seed(0)
    states = torch.randn(2, count, 4, 32, generator=generator)
    return [Side(torch.arange(4).expand(count, 4), own, own.mean(1, keepdim=True)) for own in states]


def test_focal_loss():
    right = torch.stack([LOGITS[0, 0], LOGITS[0, 1], -LOGITS[1, 0]]).sigmoid()
    torch.testing.assert_close(summed_loss(HEADS, LOGITS, LABELS), -right.log().sum())
    torch.testing.assert_close(summed_loss(HEADS, LOGITS, LABELS, 2), -((1 - right) ** 2 * right.log()).sum())


def test_r_drop_adds_the_symmetric_divergence_of_two_dropout_passes(built, tmp_path):
    p, q = Bernoulli(logits=LOGITS), Bernoulli(logits=-LOGITS / 3)
    expected = ((kl_divergence(p, q) + kl_divergence(q, p)) / 2)[LABELS >= 0].sum()
    model, batch = built(head="sbert")
    torch.testing.assert_close(RDrop(r_drop=1).extra_loss(model, [LOGITS, -LOGITS / 3], LABELS), expected)
    seen = []
    model.train().register_forward_hook(lambda *call: seen.append(call[2]))
    trainer = likewise.PairTrainer(
        model, training_arguments(Recipe(mixed_precision=False), tmp_path, 32), recipe=Recipe(r_drop=0.5)
    )
    loss = trainer.compute_loss(model, batch, num_items_in_batch=torch.tensor(12))
    divergence = RDrop(r_drop=1).extra_loss(model, seen[0].logits.chunk(2), batch["labels"])
    assert divergence > 0
    torch.testing.assert_close(loss, seen[0].loss + 0.5 * divergence / 12)


def test_fgm_equals_moving_the_embedding_table_along_its_gradient(built):
    model, batch = built()
    reference = copy.deepcopy(model).requires_grad_(True)
    reference(**batch).loss.backward()
    table = reference.get_input_embeddings().weight
    table.data += 0.5 * table.grad / table.grad.norm()
    reference(**batch).loss.backward()
    before = model.get_input_embeddings().requires_grad_(False).weight.clone()
    adversarial_step(model.get_input_embeddings(), 0.5, lambda: model(**batch).loss.backward())
    torch.testing.assert_close(model.classifier.output.weight.grad, reference.classifier.output.weight.grad)
    assert model.get_input_embeddings().weight.equal(before)


def test_multi_sample_dropout_averages_five_masks(built):
    spreads = []
    for samples in (1, 5):
        torch.manual_seed(0)
        head = built(head="sbert", co_attention=False, head_dropout=0.5, dropout_samples=samples)[0].classifier.train()
        spreads.append(
            torch.stack([head(*sides(), torch.zeros(3, len(head.config.details))) for _ in range(500)])
            .var(0)
            .mean()
            .item()
        )
    assert spreads[0] / spreads[1] == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize("name", ["sbert", "additive"])
def test_the_studies_heads_are_linear_in_their_features(built, name):
    head = built(head=name, symmetric=False, co_attention=False, alignment_evidence=False)[0].classifier
    u, v = (side.states.mean(1) for side in sides())
    features = torch.cat([u, v, (u - v).abs()] if name == "sbert" else [u, v], dim=1)
    torch.testing.assert_close(head(*sides(), torch.zeros(3, len(head.config.details))), head.output(features))


def test_the_cls_head_reads_the_first_token_of_the_ordinary_encoding(built):
    model, batch = built(
        "cross", head="cls", symmetric=False, gated=False, co_attention=False, alignment_evidence=False
    )
    del batch["labels"]
    torch.testing.assert_close(
        model(**batch).logits, model.classifier.output(model.backbone(**batch).last_hidden_state[:, 0])
    )


def test_co_attention_by_its_definition():
    (first, second), layer, expected = sides(1), CoAttention(32, 0, 8), []
    for token in first.states[0]:
        aligned = (20 * torch.cosine_similarity(token, second.states[0])).softmax(0) @ second.states[0]
        expected.append(layer.compare(torch.cat([token, token - aligned, token * aligned])).relu())
    pooled = layer(first, second, alignment(token_cosines(first, second)), torch.empty(1, 4, 0))
    torch.testing.assert_close(pooled[0], torch.cat([torch.stack(expected).mean(0), torch.stack(expected).amax(0)]))


def test_lookahead_steps_halfway_back_every_five_steps_of_radam(built, tmp_path):
    model, _ = built()
    weight = model.classifier.output.bias
    fast = weight.detach().clone().requires_grad_()
    slow, inner = fast.detach().clone(), torch.optim.RAdam([fast], lr=0.1)
    recipe = Recipe(optimizer="lookahead", head_learning_rate=0.1, weight_decay=0.5)
    optimizer = likewise.PairTrainer(model, training_arguments(recipe, tmp_path, 32), recipe=recipe).create_optimizer()
    for step in range(1, 13):
        weight.grad, fast.grad = (own.detach() - 3 for own in (weight, fast))
        optimizer.step()
        inner.step()
        if step % 5 == 0:
            fast.data.copy_(slow.lerp_(fast.data, 0.5))
        torch.testing.assert_close(weight, fast)


def test_rates_decay_warm_up_and_clipping_reach_the_trainer(built, tmp_path):
    recipe = Recipe(
        learning_rate=2e-5, bottom_rate=0.25, head_learning_rate=1e-3, weight_decay=0.02, warmup=0.2, clipping=0.5
    )
    model = built()[0].requires_grad_(True)
    trainer = likewise.PairTrainer(model, training_arguments(recipe, tmp_path, 32), recipe=recipe)
    trainer.create_optimizer_and_scheduler(100)
    groups = {id(weight): group for group in trainer.optimizer.param_groups for weight in group["params"]}
    expected = {
        "backbone.embeddings.word_embeddings.weight": (5e-6, 0.02),
        "backbone.encoder.layer.0.output.dense.weight": (1e-5, 0.02),
        "backbone.encoder.layer.1.output.LayerNorm.weight": (2e-5, 0),
        "classifier.output.weight": (1e-3, 0.02),
    }
    for name, settings in expected.items():
        group = groups[id(model.get_parameter(name))]
        assert (group["initial_lr"], group["weight_decay"]) == settings
    assert [trainer.lr_scheduler.lr_lambdas[0](step) for step in (10, 20, 60)] == [0.5, 1, 0.5]
    assert trainer.args.max_grad_norm == 0.5


def test_cross_labelling_fills_only_what_follows():
    given = np.array([[NAN, 1], [0, NAN], [NAN, 0], [1, NAN], [0, 1]])
    filled = CrossLabelling(cross_label=True).change_pairs(
        Pairs([("a", "b")] * 5, ["A", "B"], given, [""] * 5), Context(None, [["B", "A"]], 0)
    )
    np.testing.assert_array_equal(filled.labels, [[1, 1], [0, 0], [NAN, 0], [1, NAN], [0, 1]])


def test_swapping_and_replay():
    train, second = read_pairs(TRAIN), read_pairs(TEST)
    swapped = Swapping(swap=True).change_pairs(train, Context(None, [], 0))
    assert swapped.texts[len(train)] == train.texts[0][::-1]
    assert np.array_equal(*np.split(swapped.labels, 2))
    for share in (0.2, 0.6):
        mixed = Replay(replay_share=share).change_pairs(train, Context(second, [], 0))
        assert 1 - len(mixed.without(second)) / len(mixed) == pytest.approx(share, abs=0.002)


@pytest.mark.parametrize("architecture", ["bi", "cross"])
def test_all_methods_combine_and_no_dev_pair_enters_training(backbone, tmp_path, monkeypatch, architecture):
    seen, collate = [], PairCollator.__call__
    monkeypatch.setattr(PairCollator, "__call__", lambda self, rows: seen.extend(rows) or collate(self, rows))
    pairs = read_pairs(TRAIN).select(range(120))
    pairs.labels[::2, 0] = pairs.labels[1::2, 1] = NAN
    methods = {
        "swap": True,
        "cross_label": True,
        "dropout_samples": 5,
        "focal_gamma": 2,
        "r_drop": 0.5,
        "fgm": 1,
        "dropout": 0.1,
    }
    settings = {
        "architecture": architecture,
        "optimizer": "lookahead",
        "implies": "event:topic",
        "epochs": 1,
    }
    matcher = likewise.train(
        pairs, tmp_path / "model", dev=DEV, replay=[DEV, TEST], backbone=backbone, **methods, **settings
    )
    assert len(seen) == 2 * 150
    assert not {frozenset((row["text_a"], row["text_b"])) for row in seen} & set(map(frozenset, read_pairs(DEV).texts))
    assert any(-100 in row["labels"] for row in seen)
    assert np.isfinite(matcher.predict(PAIRS).probabilities).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"co_attention": False},
        {"alignment_evidence": False},
        {"head": "sbert", "co_attention": True},
        {"head": "additive"},
        {"symmetric": False},
    ],
    ids=str,
)
def test_each_part_of_the_head_can_be_switched(backbone, tmp_path, settings):
    trained = likewise.train(TRAIN, tmp_path / "model", dev=DEV, backbone=backbone, epochs=1, **settings)
    loaded = Matcher.from_pretrained(tmp_path / "model")
    assert settings.items() <= loaded.scorer.settings.to_dict().items()
    forward, backward = (
        model.predict(pairs).probabilities for model, pairs in ((trained, PAIRS), (loaded, [p[::-1] for p in PAIRS]))
    )
    assert np.array_equal(forward, backward) == settings.get("symmetric", True)


def test_adapting_lowers_the_held_out_loss_and_gives_a_backbone(backbone, tmp_path, cli):
    options = ["--backbone", backbone, "--epochs", 6, "--learning-rate", 3e-3, "--exclude", DEV]
    assert "before" in cli("adapt", TRAIN, EXAMPLES / "headlines.csv", "--output", tmp_path / "adapted", *options).out
    figures = SimpleNamespace(**json.loads((tmp_path / "adapted/adaptation.json").read_text()))
    assert figures.loss_after < figures.loss_before
    assert figures.texts == 162 - len({text for pair in read_pairs(DEV).texts for text in pair})
    assert likewise.train(TRAIN, tmp_path / "model", backbone=tmp_path / "adapted", recipe="quick").thresholds


@pytest.mark.parametrize("seed", range(3))
def test_the_probe_is_held_back_only_where_its_weights_would_fit_noise(seed):
    generator = np.random.default_rng(seed)
    inputs = generator.normal(size=(200, 30))
    clear, noise = inputs[:, 0] > inputs[:, 1], generator.random(200) < 0.3
    assert (
        choose_c(YesNo(), inputs, clear[:, None] * 1.0) == choose_c(YesNo(), inputs, 0.1 + 0.8 * clear[:, None]) == 0.3
    )
    assert choose_c(YesNo(), inputs, noise[:, None] * 1.0) < 0.1


def test_the_penalty_can_be_chosen_with_one_match_among_three_pairs():
    assert choose_c(YesNo(), np.array([[1.0], [0.0], [-1.0]]), np.array([[1.0], [0], [0]])) in (0.01, 0.03, 0.1, 0.3)
