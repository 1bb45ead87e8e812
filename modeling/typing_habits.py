"""Ways of typing that change no meaning. They are steps of the saved tokenizer, so every loader ignores them."""

from typing import Any

from tokenizers import Regex, normalizers

_TAGS = (
    "a|b|i|u|p|em|strong|span|div|font|li|ul|ol|h[1-6]|table|tbody|tr|td|th|body|html|blockquote|code|pre|small|label"
)
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|code|small"
# A tag that nothing closes is being talked about, as in "what is a <div>", and stays.
_OPENED = r"(?i)<({})(?:\s[^<>]*)?>(?=[\s\S]{{0,20000}}?</\1>)"
_REPLACEMENTS = (
    (f"{_OPENED.format(_INLINE_TAGS)}|</(?:{_INLINE_TAGS})>|[\u200b\ufeff]", ""),
    (rf"{_OPENED.format(_TAGS)}|</(?:{_TAGS})>|(?<=\S)<[bh]r ?/?>|<[bh]r ?/>|&nbsp;|&#160;", " "),
    ("[‘’‚ʼ]|&(?:apos|[lr]squo|#0?39|#x27|#821[67]);", "'"),
    ("[“”„]|&(?:quot|[lr]dquo|#0?34|#x22|#822[01]);", '"'),
    ("[‐‑–−]|&ndash;", "-"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&(?:amp|#0?38);", "&"),
)


def typing_steps() -> list[Any]:
    replacements = [normalizers.Replace(Regex(pattern), text) for pattern, text in _REPLACEMENTS]
    return [normalizers.NFKC(), *replacements]


def has_typing_steps(tokenizer: Any) -> bool:
    return bool(tokenizer.normalizer) and b"&nbsp;" in tokenizer.normalizer.__getstate__()
