"""What a column holds, recognised from its values. Its name only helps where the values could be either."""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum

from ..errors import LikewiseError
from ..rules.lexicon import HAN
from ..tables import names
from . import normalising


class FieldType(StrEnum):
    """NAME is that of anything but a person or a company, such as a product, a place or a brand."""

    PERSON = "person"
    COMPANY = "company"
    NAME = "name"
    ADDRESS = "address"
    PHONE = "phone"
    EMAIL = "email"
    URL = "url"
    DATE = "date"
    IDENTIFIER = "identifier"
    AMOUNT = "amount"
    TEXT = "text"

    @classmethod
    def named(cls, name: str) -> FieldType:
        if name.strip().lower() not in list(cls):
            raise LikewiseError(f"There is no type {name!r}. The types are {', '.join(cls)}.")
        return cls(name.strip().lower())


_VALUES_SAMPLED = 500
# The share of a column's values that must look like a type: most of them, or some where the sign is often absent.
_MOST = 0.7
_SOME = 0.3
_LONGEST_NAME = 20
_SHORTEST_SENTENCE = 5

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_URL = re.compile(r"(?i)(https?://|www\.)\S+|[a-z][\w.-]*\.[a-z]{2,}/\S*")
_PHONE = re.compile(r"(?i)\+?[\d\s()./-]{7,22}(\s*(x|ext\.?)\s*\d+)?")
_PHONE_MARKS = re.compile(r"^\+|\(\d+\)|\d{3}[\s./-]+\d{3,4}[\s.-]+\d{4}$")
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")
# A code has a digit, or is a name from a program, such as maxSize or max_size.
_CODE = re.compile(r"(?=.*\d)(\S{1,60}|[A-Z\d]{1,5}( [A-Z\d]{1,5}){1,5})|[a-z]+[A-Z]\w*|[^\W_]+_\w+")
_SENTENCE = re.compile(
    r"(?i)[?？。！吗呢]|\b(i(?=[ \'’])|my|me|you|your|we|our|he|she|they|it|this|that"
    r"|is|are|was|were|has|have|had|do|does|did|can|will|not|how|what|why|when|where|who|which)\b.* |n['’]t\b"
)
_WORD = re.compile(rf"[{HAN}\u3040-\u30ff]{{1,2}}|[^\s{HAN}\u3040-\u30ff]+")
_HINTS = {
    FieldType.PHONE: re.compile(r"phone|mobile|^tel|fax|^cell"),
    FieldType.DATE: re.compile(r"^date|date$|^dob$|birth|born"),
    FieldType.AMOUNT: re.compile(r"price|amount|cost|salary|total|weight|revenue|balance"),
    FieldType.ADDRESS: re.compile(r"^(?!.*(mail|web|ip)).*(addr|street)"),
    FieldType.PERSON: re.compile(r"(first|last|given|sur|family|middle|full|fore|nick|person|contact)name|^author$"),
    FieldType.COMPANY: re.compile(r"company|employer|organi[sz]ation"),
    FieldType.TEXT: re.compile(r"text|sentence|question|headline|content|body|document|query|message|utterance|文本"),
}


def word_count(value: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word."""
    return len(_WORD.findall(value))


def _is_street_address(value: str) -> bool:
    parts = normalising.address(value).split()
    starts_with_number = len(parts) > 1 and parts[0][0].isdecimal()
    return starts_with_number and not (normalising.STREET_TYPES | normalising.DIRECTIONS).isdisjoint(parts[1:5])


def _is_date(value: str) -> bool:
    return value[0].isalnum() and word_count(value) <= 6 and bool(normalising.dates([value])[0])


def _has_legal_form(value: str) -> bool:
    parts = normalising.company(value).split()
    return len(parts) > 1 and parts[-1] in normalising.legal_forms()


def _has_given_name(value: str) -> bool:
    parts = normalising.words(value).split()
    return 1 <= len(parts) <= 3 and not normalising.nicknames().keys().isdisjoint(parts) and value[-1].isalpha()


def recognise(column: str, values: Sequence[str]) -> FieldType:
    """For values that are not blank."""
    distinct = sorted(set(values))
    sample = distinct[:: 1 + len(distinct) // _VALUES_SAMPLED]

    def share(test: Callable[[str], object]) -> float:
        return sum(bool(test(value[: normalising.LONGEST_VALUE])) for value in sample) / max(1, len(sample))

    def is_hinted(kind: FieldType) -> bool:
        return bool(_HINTS[kind].search(names.plain(column)))

    if share(_EMAIL.fullmatch) >= _MOST:
        return FieldType.EMAIL
    if share(_URL.fullmatch) >= _MOST:
        return FieldType.URL
    if share(_PHONE.fullmatch) >= _MOST and is_hinted(FieldType.PHONE):
        return FieldType.PHONE
    if share(_is_date) >= _MOST and (is_hinted(FieldType.DATE) or share(normalising.SERIAL_DATE.fullmatch) < _SOME):
        return FieldType.DATE
    if share(_PHONE.fullmatch) >= _MOST and share(_PHONE_MARKS.search) >= _SOME:
        return FieldType.PHONE
    if share(normalising.amount) >= _MOST and (is_hinted(FieldType.AMOUNT) or share(_WHOLE_NUMBER.fullmatch) < _MOST):
        return FieldType.AMOUNT
    if share(_CODE.fullmatch) >= _MOST:
        return FieldType.IDENTIFIER
    if share(lambda value: word_count(value) > _LONGEST_NAME) >= _SOME or share(_SENTENCE.search) >= _SOME:
        return FieldType.TEXT
    if is_hinted(FieldType.ADDRESS) or share(_is_street_address) > 1 - _SOME / _MOST:
        return FieldType.ADDRESS
    if is_hinted(FieldType.COMPANY) or share(_has_legal_form) >= _SOME:
        return FieldType.COMPANY
    has_digits = share(re.compile(r"\d").search) >= _SOME
    if is_hinted(FieldType.TEXT):
        is_prose = share(lambda value: word_count(value) >= _SHORTEST_SENTENCE) >= _SOME and not has_digits
        return FieldType.TEXT if is_prose else FieldType.NAME
    is_person = is_hinted(FieldType.PERSON) or (share(_has_given_name) >= _SOME and not has_digits)
    return FieldType.PERSON if is_person else FieldType.NAME
