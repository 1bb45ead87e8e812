"""The usual names of columns."""

import re
from collections.abc import Sequence

_STEMS = "text sentence sent question q string str s title headline query doc document phrase utterance 句子 文本 问题"
_ENDINGS = (("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"), ("one", "two"))
_TEXT_PAIRS = [
    *((stem + first, stem + second) for stem in _STEMS.split() for first, second in _ENDINGS),
    *((first + stem, second + stem) for stem in _STEMS.split() for first, second in _ENDINGS),
    ("source", "target"),
    ("premise", "hypothesis"),
    ("text", "textpair"),
    ("query", "document"),
    ("query", "passage"),
    ("query", "candidate"),
    ("left", "right"),
    ("a", "b"),
]
_SINGLE_TEXTS = ("text", "sentence", "question", "headline", "title", "content", "body", "document", "query", "文本")
# These show that a row is a header, but other columns may hold the text as well.
_OTHER_TEXTS = {"message", "description", "subject", "summary", "comment", "review", "feedback", "ticket", "issue"}
_OTHER_TEXTS |= {"name", "product", "productname", "item", "note", "notes", "details", "answer", "prompt", "tweet"}
_OTHER_TEXTS |= {"texts", "sentences", "questions", "headlines", "titles", "messages", "descriptions", "comments"}
_OTHER_TEXTS |= {"问题", "标题", "内容", "描述", "名称", "句子"}
_GENERAL_LABELS = {"match", "ismatch", "duplicate", "isduplicate", "quality", "same", "issame", "similar", "issimilar"}
_GENERAL_LABELS |= {"paraphrase", "isparaphrase", "goldlabel", "gold", "y", "标签"}
_ID = re.compile(r"(?i:(.*[\W_])?(q?id|idx|index|uuid|guid|pairid)[\W_]*[12ab]?|unnamed: \d+|#|no\.?|)|.*[a-z]I[Dd]")
DEFAULT_HEAD = "match"


def plain(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def text_pairs(columns: Sequence[object]) -> list[tuple[int, int]]:
    """The positions of each pair of columns that is named like two texts."""
    names = [plain(name) for name in columns]
    return [(names.index(first), names.index(second)) for first, second in _TEXT_PAIRS if {first, second} <= {*names}]


def single_texts(columns: Sequence[object]) -> list[int]:
    return [at for at, name in enumerate(columns) if plain(name) in _SINGLE_TEXTS]


def is_text(name: object) -> bool:
    return plain(name) in _SINGLE_TEXTS or plain(name) in _OTHER_TEXTS


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(name.strip()))


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)(unnamed: \d+(\.\d+)?)?", name.strip()))


def is_numbered(name: str) -> bool:
    """Whether it is what a column of a table without a header is called."""
    return bool(re.fullmatch(r"column_\d+", name))


def are_one_head(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether each is a lone head, and one's name says no more than "these match", so that it stands for the other."""
    return len(first) == len(second) == 1 and not _GENERAL_LABELS.isdisjoint(map(plain, (*first, *second)))


def is_label(name: str) -> bool:
    return plain(name) in _GENERAL_LABELS or bool(re.match("label(?!l?e[rd])|(is)?same", plain(name)))


def head_name(column: str) -> str:
    """`labelA` and `label_A` are the head A, a plain `label` is "match", and any other name stays."""
    return re.sub(r"(?i)^(labels?$|label[\W_]*|column_\d+$)", "", column.strip()) or DEFAULT_HEAD


def unused(name: str, taken: Sequence[str]) -> str:
    """`name`, with a number after it if it is taken."""
    numbered = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in numbered if candidate not in taken)


def distinct(columns: Sequence[str]) -> list[str]:
    names: list[str] = []
    for column in columns:
        names.append(unused(column, names))
    return names


def id_columns(columns: Sequence[str]) -> list[int]:
    """The places of those that could hold the ids."""
    found = [at for at, name in enumerate(columns) if name.strip() and is_id(name)]
    return [at for at in found if plain(columns[at]) == "id"] or found


def only_id_column(columns: Sequence[str]) -> int | None:
    found = id_columns(columns)
    return found[0] if len(found) == 1 else None
