"""What transformers' users expect of any model and Trainer."""

import copy as copying
import json
import shutil

import numpy as np
import onnx
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

import likewise
import likewise.modeling
from likewise import LikewiseError, Matcher, PairTrainer, read_pairs
from tests.tiny import DEV, FIXTURES, HEADLINES, PAIRS, TRAIN, run_python

UNEVEN = [*PAIRS[:6], ("storm", " ".join(HEADLINES[:9]))]


def encode(folder, pairs):
    return AutoTokenizer.from_pretrained(folder)(
        *map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt"
    )


def arguments(folder, **settings):
    return TrainingArguments(
        folder, **{"max_steps": 3, "save_strategy": "no", "dataloader_pin_memory": False} | settings
    )


def pair_trainer(model, folder, output, **settings):
    data = {"train_dataset": read_pairs(TRAIN).to_dataset(), "processing_class": AutoTokenizer.from_pretrained(folder)}
    return PairTrainer(model, arguments(output, **settings), **data)


def test_the_trainers_arguments_are_obeyed(copy, tmp_path):
    model = AutoModel.from_pretrained(copy)
    before = copying.deepcopy(dict(model.named_parameters()))
    trainer = pair_trainer(model, copy, tmp_path, learning_rate=1e-6, adam_beta1=0.5, adam_epsilon=1e-5)
    trainer.train()
    assert 0 < max((weight - before[name]).abs().max() for name, weight in model.named_parameters()) < 1e-5
    assert {(group["betas"][0], group["eps"]) for group in trainer.optimizer.param_groups} == {(0.5, 1e-5)}
    assert type(pair_trainer(model, copy, tmp_path, optim="sgd").create_optimizer()) is torch.optim.SGD


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_finite_and_close(matcher, folder, dtype):
    expected = matcher.predict(UNEVEN).probabilities
    for model in (AutoModel.from_pretrained(folder, dtype=dtype), AutoModel.from_pretrained(folder).to(dtype)):
        np.testing.assert_allclose(
            model(**encode(folder, UNEVEN)).logits.float().sigmoid().detach(), expected, atol=0.03
        )
    np.testing.assert_allclose(
        CrossEncoder(str(folder), model_kwargs={"dtype": dtype}).predict(UNEVEN), expected, atol=0.03
    )
    halved = Matcher.from_pretrained(folder, dtype=dtype).predict(UNEVEN).probabilities
    assert 0 < np.abs(halved - expected).max() < 0.03


def test_gradient_checkpointing_gives_the_same_weights(folder, tmp_path):
    tokenizer, weights = AutoTokenizer.from_pretrained(folder), []
    pairs = read_pairs(TRAIN).to_dataset().map(lambda row: tokenizer(row["text_a"], row["text_b"]))
    for recompute in (False, True):
        model, calls = AutoModel.from_pretrained(folder), []
        model.backbone.encoder.layer[0].attention.output.LayerNorm.register_forward_pre_hook(
            lambda *_, calls=calls: calls.append(1)
        )
        settings = arguments(tmp_path, activation_checkpointing=recompute, optim="sgd", learning_rate=0.1)
        Trainer(model, settings, train_dataset=pairs, processing_class=tokenizer).train()
        assert len(calls) == 3 * (1 + recompute)
        weights.append(model.state_dict())
    torch.testing.assert_close(*weights)


def test_a_data_parallel_replica_trains(folder):
    """As `torch.nn.parallel.replicate` leaves one: its weights are plain attributes, and it has no parameters."""
    model = AutoModel.from_pretrained(folder).train()
    replicas = {module: module._replicate_for_data_parallel() for module in model.modules()}
    for module, replica in replicas.items():
        replica._modules.update({name: replicas.get(child) for name, child in module._modules.items()})
        for name, weight in module._parameters.items():
            setattr(replica, name, None if weight is None else weight.clone())
    replicas[model](**encode(folder, UNEVEN), labels=torch.ones(7, 2)).loss.backward()
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)


def test_a_checkpoint_outlives_torchs_private_operator(tmp_path):
    from tests.tiny import save_backbone

    model, _ = likewise.modeling.ARCHITECTURES["bi"].from_backbone(save_backbone(tmp_path / "wide", hidden_size=128))
    model.save_pretrained(tmp_path / "model")
    code = """import sys, torch, transformers
torch.ops.mkldnn._linear_pointwise = None
model = transformers.AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
print(model(torch.tensor([[2, 50, 3, 60, 3]])).logits.isfinite().all().item())"""
    assert run_python("-c", code, tmp_path / "model", without_likewise=True).stdout.strip() == "True"


def test_a_checkpoints_code_names_all_of_its_files_for_older_transformers(copy):
    entry = json.loads((copy / "config.json").read_text())["auto_map"]["AutoModel"].partition(".")[0]
    named = (copy / f"{entry}.py").read_text()
    assert all(f"from .{file.stem} import" in named for file in copy.glob("*.py") if file.stem != entry)
    assert json.loads((copy / "tokenizer_config.json").read_text())["tokenizer_class"] == "PreTrainedTokenizerFast"


def test_an_int8_product_names_its_weights_zero_point(tmp_path):
    likewise.export(FIXTURES / "format-1/quick", tmp_path / "int8", int8=True)
    products = [node for node in onnx.load(tmp_path / "int8/encoder.onnx").graph.node if "Integer" in node.op_type]
    assert {len(node.input) for node in products} == {6}


def test_a_backbone_whose_weights_would_be_dropped_is_refused(backbone, tmp_path):
    relative = shutil.copytree(backbone, tmp_path / "relative")
    extra = {"encoder.layer.0.attention.self.distance_embedding.weight": torch.ones(1023, 16)}
    save_file(load_file(backbone / "model.safetensors") | extra, relative / "model.safetensors")
    with pytest.raises(LikewiseError, match=r"would drop 1 of its weights.*distance_embedding"):
        likewise.train(TRAIN, tmp_path / "model", backbone=relative, recipe="quick")


def test_the_sohu_recipe_has_a_bi_encoder_and_every_setting_is_a_flag(backbone, cli, tmp_path):
    flags = [
        "--recipe",
        "sohu",
        "--architecture",
        "bi",
        "--epochs",
        1,
        "--focal-gamma",
        1.5,
        "--no-swap",
        "--dropout",
        "null",
    ]
    assert cli("train", TRAIN, "--backbone", backbone, *flags, "-o", tmp_path / "model").code == 0
    recipe = Matcher.from_pretrained(tmp_path / "model").metrics["recipe"]
    assert [recipe[name] for name in ("head", "co_attention", "focal_gamma", "swap", "dropout")] == [
        "sbert",
        True,
        1.5,
        False,
        None,
    ]
    assert all(f"--{name.replace('_', '-')} " in cli("train", "--help").out for name in recipe)


@pytest.mark.parametrize("targets", [["query", "value"], "all-linear"])
def test_a_lora_adapter_trains_the_head_and_loads_with_nothing_stale(copy, tmp_path, targets):
    model = get_peft_model(AutoModel.from_pretrained(copy), LoraConfig(task_type="SEQ_CLS", target_modules=targets))
    trainer = pair_trainer(model, copy, tmp_path / "adapter", learning_rate=1e-2, max_steps=5)
    trainer.train()
    trainer.save_model()
    inputs = encode(copy, PAIRS[:8])
    expected = model.eval()(**inputs).logits.sigmoid().detach()
    for loaded in (
        PeftModel.from_pretrained(AutoModel.from_pretrained(copy), tmp_path / "adapter"),
        AutoModel.from_pretrained(tmp_path / "adapter"),
    ):
        torch.testing.assert_close(loaded.eval()(**inputs).logits.sigmoid().detach(), expected)
        assert loaded.config.thresholds is None
    merged = Matcher.from_pretrained(tmp_path / "adapter")
    np.testing.assert_allclose(merged.predict(PAIRS[:8]).probabilities, expected, atol=1e-4)
    assert not merged.scorer.trainable.classifier.output.weight.equal(
        AutoModel.from_pretrained(copy).classifier.output.weight
    )
    likewise.calibrate(tmp_path / "adapter", DEV, tmp_path / "whole")
    assert Matcher.from_pretrained(tmp_path / "whole").thresholds


def test_the_trainers_loggers_work_from_the_command_line(backbone, cli, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    command = ["train", TRAIN, "--backbone", backbone, "--epochs", 1, "-o", tmp_path / "model", "--report-to"]
    assert "tensorboard" in cli(*command, "abacus").err
    assert cli(*command, "tensorboard").code == 0
    assert len(EventAccumulator(str(tmp_path / "model.logs")).Reload().Scalars("train/loss")) >= 2
