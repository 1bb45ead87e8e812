"""Prepares a backbone's tokenizer so that every loader of the saved model reads a text in the same way."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, processors
from transformers import AutoTokenizer, PretrainedConfig, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from .sentence_encoder import SentenceEncoder
from .typing_habits import has_typing_steps, typing_steps

_SPECIAL_TOKENS = ("unk_token", "sep_token", "pad_token", "cls_token", "mask_token", "bos_token", "eos_token")


def load_tokenizer(name: str | Path, config: PretrainedConfig) -> PreTrainedTokenizerBase:
    """The backbone's tokenizer as it was published. NEZHA, unknown to transformers, uses BERT's."""
    named = {"tokenizer_type": "bert"} if config.model_type == "nezha" else {"config": config}
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **named)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer files")
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    if beyond := set(range(config.vocab_size, len(tokenizer))) - special:
        raise ValueError(f"its tokenizer has {len(beyond):,} tokens that its table of embeddings lacks")
    return tokenizer


def _with_separator(tokenizer: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase:
    """A decoder that embeds by its last token has no way to join two texts, so it gets one."""
    mark = tokenizer.eos_token or tokenizer.pad_token
    if mark is None or (special_ids(tokenizer)["separator_ids"] and tokenizer.pad_token):
        return tokenizer
    single, backend = tokenizer("a"), Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    tokens, sides = single.tokens(), single.sequence_ids()
    before, after = tokens[: sides.index(0)], tokens[len(sides) - sides[::-1].index(0) :]
    specials = [(token, tokenizer.convert_tokens_to_ids(token)) for token in sorted({*before, *after, mark})]
    backend.post_processor = processors.TemplateProcessing(
        [*before, "$A", *after], [*before, "$A", mark, "$B", *after], specials
    )
    named = {name: str(token) for name in _SPECIAL_TOKENS if (token := getattr(tokenizer, name))}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **{"pad_token": mark} | named)


def _lacks_capitals(tokenizer: PreTrainedTokenizerBase) -> bool:
    """bert-base-chinese keeps case and has no capitals, so "Nike" and "Adidas" would be the same unknown token."""
    capital, small = tokenizer(["A", "a"], add_special_tokens=False)["input_ids"]
    return tokenizer.unk_token_id in capital and tokenizer.unk_token_id not in small


def for_pairs(
    tokenizer: PreTrainedTokenizerBase, max_tokens: int, sentences: SentenceEncoder, ignore_typing: bool = False
) -> PreTrainedTokenizerBase:
    """A copy that ignores surrounding spaces and Unicode composition, and reads a typed "[SEP]" as text."""
    tokenizer = _with_separator(tokenizer)
    if not special_ids(tokenizer)["separator_ids"] or tokenizer.pad_token_id is None:
        raise ValueError("its tokenizer has no token that could separate or pad two texts")
    settings: dict[str, Any] = {name: str(token) for name in _SPECIAL_TOKENS if (token := getattr(tokenizer, name))}
    settings |= {
        "split_special_tokens": True,
        "model_input_names": tokenizer.model_input_names,
        "model_max_length": 2 * max_tokens + tokenizer.num_special_tokens_to_add(pair=True),
    }
    if type(tokenizer).__name__.startswith("RoFormer"):
        # Its word splitter is Python code that can't be serialised, and agrees with a reloaded one only if rebuilt.
        lowercase = json.loads(tokenizer.backend_tokenizer.normalizer.__getstate__()).get("lowercase", True)
        return type(tokenizer)(vocab=tokenizer.get_vocab(), do_lower_case=lowercase, **settings)
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    habits = typing_steps() if ignore_typing and not has_typing_steps(backend) else []
    steps = [normalizers.NFC(), *habits, normalizers.Strip()]
    if sentences.lower_case or _lacks_capitals(tokenizer):
        steps.append(normalizers.Lowercase())
    if sentences.prompt.endswith(" ") and isinstance(backend.model, models.BPE):
        # In such a vocabulary the prompt's last space belongs to the text's first token.
        steps.append(normalizers.Prepend(" "))
    if backend.normalizer:
        steps.append(backend.normalizer)
    if isinstance(backend.model, models.Unigram):
        # A Unigram vocabulary holds "</s>" as an ordinary piece too, which split_special_tokens doesn't reach.
        steps += [normalizers.Replace(token, f"{token[0]} {token[1:]}") for token in tokenizer.all_special_tokens]
    backend.normalizer = normalizers.Sequence(steps)
    backend.no_padding()
    backend.no_truncation()
    return PreTrainedTokenizerFast(tokenizer_object=backend, **settings)


def with_replacements(tokenizer: PreTrainedTokenizerBase, steps: list[tuple[str, str]]) -> PreTrainedTokenizerBase:
    """For a tokenizer from `for_pairs`. Each step is a pattern and its replacement."""
    if steps:
        if type(tokenizer).__name__.startswith("RoFormer"):
            raise ValueError("its tokenizer can't be saved with a glossary")
        replacing = [normalizers.Replace(Regex(pattern), phrase) for pattern, phrase in steps]
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence([normalizers.NFC(), *replacing, backend.normalizer])
    return tokenizer


def special_ids(tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
    """The config's fields that say how this tokenizer frames a pair."""
    encoding = tokenizer("a", "b")
    ids, sides = encoding["input_ids"], encoding.sequence_ids()
    ends = [len(sides) - sides[::-1].index(side) for side in (0, 1)]
    return {
        "prefix_ids": ids[: sides.index(0)],
        "separator_ids": ids[ends[0] : sides.index(1)],
        "suffix_ids": ids[ends[1] :],
        "pad_token_id": tokenizer.pad_token_id,
        "unk_token_id": tokenizer.unk_token_id,
    }
