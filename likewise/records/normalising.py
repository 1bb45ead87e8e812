"""One spelling for each value of a field, so that values which are written differently can be equal."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from ..rules.lexicon import folded
from ..rules.quantities import values_of

LONGEST_VALUE = 1000
_JOINERS = re.compile(r"(?<=\w)[-/'’](?=\w)")
# A full stop or a comma stays between digits, and a sign that is part of a name stays after it: C++, C#, A-.
_PUNCTUATION = re.compile(r"(?<!\d)[.,]|[.,](?!\d)|(?<![\w+])[+#]+|[^\w.,+#\u0900-\u0e7f]+")
_PLACEHOLDER = re.compile(
    r"[-–—_.?*#/\\\s]*|x{3,}|0[-./: ]*0[-0./: ]*0|#?n/?a|n\.a\.?|nan|nil|null|none|\\n|blank|empty|missing|tb[acd]"
    r"|unknown|undefined|unspecified|unavailable|not (available|applicable|given|known|provided|specified)"
)
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?")
_AMOUNT = re.compile(r"(?:[A-Z]{3} ?)?[^\w-]{0,2}(-?\d[\d,. ]*)(?:[^\w]{0,2}| ?[A-Z]{3})")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[Ee][+-]\d\d")
_WHOLE_FLOAT = re.compile(r"(\d+)\.0+")
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/. ](\d{1,2})[-/. ](\d{1,4})(?:[T ]\d\d?:\d\d.*)?")
_COMPACT_DATE = re.compile(r"(1[89]|20)\d\d[01]\d[0-3]\d")
# A spreadsheet may save a date as its number of days since this one.
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
SERIAL_DATE = re.compile(r"([1-6]\d{4})(\.\d+)?")
_TRACKING = re.compile(r"utm_\w+|[a-z]{1,3}clid|mc_[ce]id|igshid|_ga|_hs\w+", re.IGNORECASE)
_EXTENSION = re.compile(r"\s*(x|ext\.?|#)\s*\d+$", re.IGNORECASE)
_SALUTATIONS = frozenset({"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "sir"})
# The commonest of the postal service's standard abbreviations.
_DIRECTIONS = {
    "north": "n", "south": "s", "east": "e", "west": "w",
    "northeast": "ne", "northwest": "nw", "southeast": "se", "southwest": "sw",
}  # fmt: skip
_ORDINALS = {
    "first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "fifth": "5th", "sixth": "6th",
    "seventh": "7th", "eighth": "8th", "ninth": "9th", "tenth": "10th", "eleventh": "11th", "twelfth": "12th",
}  # fmt: skip
_STREET_TYPES = {
    "street": "st", "avenue": "ave", "av": "ave", "road": "rd", "drive": "dr", "boulevard": "blvd", "lane": "ln",
    "court": "ct", "place": "pl", "parkway": "pkwy", "highway": "hwy", "square": "sq", "terrace": "ter",
    "circle": "cir", "crescent": "cres", "close": "cl", "trail": "trl", "plaza": "plz", "way": "way",
    "expressway": "expy", "gardens": "gdns", "strasse": "str", "straße": "str",
}  # fmt: skip
_OTHER_ADDRESS_WORDS = {"suite": "ste", "apartment": "apt", "floor": "fl", "saint": "st"}
_ADDRESS_WORDS = _DIRECTIONS | _ORDINALS | _STREET_TYPES | _OTHER_ADDRESS_WORDS
DIRECTIONS = frozenset(_DIRECTIONS.values())
STREET_TYPES = frozenset(_STREET_TYPES.values())
_COMPANY_WORDS = {"limited": "ltd", "incorporated": "inc", "corporation": "corp", "company": "co"}


def is_placeholder(value: str) -> bool:
    """Whether it only stands where a value is missing, as "N/A", "-" and "0000" do."""
    return len(value) <= 20 and bool(_PLACEHOLDER.fullmatch(value.casefold())) and value not in ("0.00", "0.000")


def is_total_row(values: Sequence[str]) -> bool:
    """Whether it is a spreadsheet's sum of the other rows."""
    if not any(_TOTAL.fullmatch(value.casefold()) for value in values if len(value) <= 12):
        return False
    return sum(bool(value) and not amount(value) for value in values) == 1


def words(value: str) -> str:
    """In lower case, without accents or punctuation, and with "DX-350" as "dx350"."""
    return " ".join(_PUNCTUATION.sub(" ", _JOINERS.sub("", folded(value[:LONGEST_VALUE]))).split())


def person(value: str) -> str:
    """The parts of a name in alphabetical order, since "Hale, Mia" is "Mia Hale". A salutation is no part of it."""
    parts = words(value.replace("-", " ")).split()
    return " ".join(sorted([part for part in parts if part not in _SALUTATIONS] or parts))


@cache
def nicknames() -> dict[str, set[str]]:
    """For each common English given name, its nicknames and the names that it is a nickname of."""
    from nicknames import name_triplets

    related = defaultdict(set)
    for name, _, other in name_triplets():
        related[name].add(other)
        related[other].add(name)
    return dict(related)


@cache
def legal_forms() -> frozenset[str]:
    from cleanco.termdata import terms_by_country, terms_by_type

    terms = (term for group in (*terms_by_type.values(), *terms_by_country.values()) for term in group)
    return frozenset(words(term.replace(".", "")) for term in terms)


def company(value: str) -> str:
    """With one spelling for its legal form, and without "the" or "and"."""
    parts = words(re.sub(r"(?<=\b\w)\.(?=\w\b)", "", value)).split()
    return " ".join([_COMPANY_WORDS.get(part, part) for part in parts if part not in ("the", "and")] or parts)


def without_legal_form(name: str) -> str:
    """For a name as `company` gives it."""
    parts = name.split()
    while len(parts) > 1 and parts[-1] in legal_forms():
        parts.pop()
    return " ".join(parts)


def address(value: str) -> str:
    spelt = re.sub(r"\b(north|south) (east|west)\b", r"\1\2", words(re.sub(r"(?<=\b\w)\.(?=\w\b)", "", value)))
    return " ".join(_ADDRESS_WORDS.get(part, part) for part in spelt.split())


def code(value: str) -> str:
    """Letters and digits alone. A spreadsheet may have given a number a decimal point, or taken its leading zeros."""
    value = _WHOLE_FLOAT.sub(r"\1", value) if _WHOLE_FLOAT.fullmatch(value) else value
    bare = "".join(filter(str.isalnum, folded(value[:LONGEST_VALUE])))
    return (bare.lstrip("0") or "0") if bare.isdecimal() else bare


def email(value: str) -> str:
    return value.casefold().removeprefix("mailto:").strip("<> ")


def url(value: str) -> str:
    """Without its scheme, "www", a last slash, or the tags that track a click."""
    try:
        parts = urlsplit(value if "//" in value else f"//{value}")
    except ValueError:
        return value
    query = urlencode(sorted(each for each in parse_qsl(parts.query, True) if not _TRACKING.fullmatch(each[0])))
    # A fragment names a place in a page, unless an app uses it as a path.
    route = f"#{parts.fragment}" * parts.fragment.startswith(("/", "!"))
    page = parts.netloc.lower().removeprefix("www.") + unquote(parts.path).rstrip("/")
    return f"{page}?{query}{route}" if query else page + route


def amount(value: str) -> str:
    """The number in a cell such as "$1,299.00" or "12,5", or a blank."""
    value = unicodedata.normalize("NFKC", value)
    if _SCIENTIFIC.fullmatch(value):
        return repr(float(value))
    found = _AMOUNT.fullmatch(value)
    digits = found[1].replace(" ", "") if found else ""
    values = values_of(digits.removeprefix("-")) if digits else []
    return repr(-values[0] if digits.startswith("-") else values[0]) if values else ""


def phones(values: Sequence[str]) -> list[str]:
    """National numbers. One without a country code is read as of the country that the others name most."""
    bare = [code(_EXTENSION.sub("", value)) for value in values]
    if not any(value.startswith(("+", "00")) for value in values):
        return bare
    import phonenumbers

    def parsed(value: str, region: str | None) -> phonenumbers.PhoneNumber | None:
        try:
            return phonenumbers.parse(re.sub("^00", "+", value), region)
        except phonenumbers.NumberParseException:
            return None

    countries = Counter(number.country_code for value in values if (number := parsed(value, None)))
    region = phonenumbers.region_code_for_country_code(countries.most_common(1)[0][0] or 0) if countries else None
    numbers = (parsed(value, region) for value in values)
    return [str(number.national_number) if number else digits for number, digits in zip(numbers, bare, strict=True)]


def _date(value: str, is_day_first: bool) -> str:
    if _COMPACT_DATE.fullmatch(value):
        return value
    if serial := SERIAL_DATE.fullmatch(value):
        return f"{_SPREADSHEET_EPOCH + timedelta(int(serial[1])):%Y%m%d}"
    if found := _NUMERIC_DATE.fullmatch(value):
        first, second, third = found.groups()
        if len(first) == 4:
            return f"{first}{second:0>2}{third:0>2}"
        if len(third) == 4:
            return f"{third}{second:0>2}{first:0>2}" if is_day_first else f"{third}{first:0>2}{second:0>2}"
    if not (6 <= len(value) <= 40 and re.search(r"\d\d", value) and (found or re.search(r"[A-Za-z]{3}", value))):
        return ""
    from dateutil import parser

    # Two defaults show whether the value itself gave the year, the month and the day.
    try:
        one, two = (
            parser.parse(value, default=datetime(year, at, at), dayfirst=is_day_first, ignoretz=True)
            for year, at in ((2000, 1), (2004, 3))
        )
    except ValueError, OverflowError:
        return ""
    return f"{one:%Y%m%d}" if one.date() == two.date() else ""


def dates(values: Sequence[str]) -> list[str]:
    """As YYYYMMDD, or a blank. The values that can be read only one way say whether the day comes first."""
    parts = [found.groups() for value in values if (found := _NUMERIC_DATE.fullmatch(value)) and len(found[1]) < 3]
    is_day_first = sum(int(first) > 12 for first, _, _ in parts) > sum(int(second) > 12 for _, second, _ in parts)
    return [_date(value, is_day_first) for value in values]
