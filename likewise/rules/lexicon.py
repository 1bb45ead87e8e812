"""What a model knows of words before any training. It is packed into the checkpoint, with each token's characters.

The files in words/ have these sections. "_" joins the words of a phrase, and "/" the spellings of one thing.

    function            words that carry little meaning
    denial              words that deny; "implicit denial" has those that can stand for a denial, as "fails" does
    plain               words and phrases that only look as if they held a denial or a number
    joining, mutual     what stands between two things whose order is free
    passive             what turns the order of who does what to whom
    opposite            two groups of synonyms, with a bar between them
    same, alias         a group of synonyms, or the names of one thing
    date, family        things that exclude each other
    name, month, number, multiplier, unit, emoji, and the prefixes
"""

import gzip
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

CONTENT, FUNCTION, DENIAL, MARK = "content", "function", "denial", "mark"
HAN = "\u3400-\u9fff\uf900-\ufaff"
_ENDINGS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("ed", "e"), ("ed", ""), ("ied", "y"), ("ing", "e"), ("ing", "")),
    *(("est", ""), ("est", "e"), ("iest", "y"), ("er", ""), ("er", "e"), ("ier", "y")),
)
_STOPS = {stop.encode() for stop in ".?!。？！"}
_WORDS_REMEMBERED = 200_000


def folded(text: str) -> str:
    """In lower case and without accents, as an uncased tokenizer would leave it."""
    if text.isascii():
        return text.lower()
    bare = (letter for letter in unicodedata.normalize("NFKD", text.lower()) if unicodedata.category(letter) != "Mn")
    return unicodedata.normalize("NFC", "".join(bare))


def pack(pieces: Sequence[bytes], glossary: Sequence[str] = ()) -> bytes:
    """The shipped word lists, a glossary's lines and a tokenizer's pieces, as the bytes that a checkpoint keeps."""
    folder, sections, name = Path(__file__).with_name("words"), defaultdict(list), ""
    for line in (line for file in sorted(folder.glob("*.txt")) for line in file.read_text("utf-8").splitlines()):
        if line.startswith("["):
            name = line.strip("[]")
        elif line and not line.startswith("#"):
            sections[name].append(folded(line))
    sections["glossary"] = [*glossary]
    table = json.dumps({"sections": sections, "pieces": [piece.decode("latin-1") for piece in pieces]})
    # Two gzip members in a row unpack as one text.
    return gzip.compress(table.encode() + b"\n", 4, mtime=0) + (folder / "wordnet.json.gz").read_bytes()


class Lexeme(NamedTuple):
    """A word.

    Attributes:
        key: equal for its inflections.
        senses, opposed: marks that it shares with its synonyms, and those of its opposites.
        members: each family that it is in, with its place there.
        is_known: whether any list holds it. One that none holds may be a name, or a slip of the finger.
    """

    key: str
    role: str
    senses: frozenset[str]
    opposed: frozenset[str]
    members: tuple[tuple[str, int], ...]
    is_known: bool
    is_name: bool


class Lexicon:
    def __init__(self, packed: bytes) -> None:
        ours, wordnet = map(json.loads, gzip.decompress(packed).split(b"\n"))
        self.pieces = [piece.encode("latin-1") for piece in ours["pieces"]]
        self.english, self.irregular = wordnet["words"], wordnet["irregular"]
        self.lines: dict[str, list[str]] = defaultdict(list, ours["sections"])
        self.lists = defaultdict(
            frozenset[str], {name: frozenset(" ".join(lines).split()) for name, lines in self.lines.items()}
        )
        self.senses: dict[str, set[str]] = defaultdict(set)
        self.opposed: dict[str, set[str]] = defaultdict(set)
        self.members: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._read_relations()
        self.values = {
            name: self._values(name) for name in ("number", "foreign number", "multiplier", "short multiplier")
        }
        self.months = {
            name: at for at, names in enumerate(self.lines["month"][0].split(), 1) for name in names.split("/")
        }
        self.units = self._units()
        self.listed = {
            *self.senses,
            *self.members,
            *self.units,
            *self.lists["name"],
            *self.lists["plain"],
            *self.lists["implicit denial"],
        }
        every = {*self.listed, *self.lists["function"], *self.lists["denial"]}
        self.han_words = {word for word in every if len(word) > 1 and re.match(f"[{HAN}]", word)}
        self.phrase_starts = {word.partition("_")[0] for word in every if "_" in word}
        self.han_starts = {word[:2] for word in self.han_words}
        self.plain_phrases = {word for word in self.lists["plain"] if "_" in word}
        self.joining = self.lists["joining"] | self.lists["foreign joining"] - {"of", "i"}
        self.all_numbers = self.values["foreign number"] | self.values["number"]
        self.quantity_words = {*self.all_numbers, *self.values["multiplier"], *self.months}
        self.denying_ending = re.compile("|".join(self.lists["denying ending"]))
        self.contrasting_prefixes = self._contrasting_prefixes()
        self.stops = {at for at, piece in enumerate(self.pieces) if piece.strip() in _STOPS}
        self.digits = {at for at, piece in enumerate(self.pieces) if piece.strip().isdigit()}
        self.entry = lru_cache(_WORDS_REMEMBERED)(self._entry)

    def _read_relations(self) -> None:
        for section in ("same", "alias"):
            for number, line in enumerate(self.lines[section]):
                for word in line.split():
                    self.senses[word].add(f"{section} {number}")
        for number, line in enumerate(self.lines["opposite"]):
            for side, group in enumerate(line.split("|")):
                for word in group.split():
                    self.senses[word].add(f"side {number} {side}")
                    self.opposed[word].add(f"side {number} {1 - side}")
        for section in ("date", "family"):
            for number, line in enumerate(self.lines[section]):
                for place, spellings in enumerate(line.split()):
                    for word in spellings.split("/"):
                        self.members[word].append((f"{section} {number}", place))
                        self.senses[word].add(f"{section} {number} {place}")

    def _values(self, section: str) -> dict[str, float]:
        return {word: float(value) for word, value in (item.split("=") for item in self.lists[section])}

    def _units(self) -> dict[str, list[tuple[str, float]]]:
        """What each may measure, and its size: a pound is a mass or money."""
        units = defaultdict(list)
        for dimension, items in (line.split(":") for line in self.lines["unit"]):
            for spellings, size in (item.split("=") for item in items.split()):
                for spelling in spellings.split("/"):
                    units[spelling].append((dimension, float(size)))
        return dict(units)

    def _contrasting_prefixes(self) -> set[tuple[str, str]]:
        pairs = {("", prefix) for prefix in self.lists["negating prefix"]}
        for first, second in map(str.split, self.lines["contrasting prefix"]):
            pairs.update(product(first.split("/"), second.split("/")))
        return pairs | {(second, first) for first, second in pairs}

    def is_negated(self, word: str) -> bool:
        """As "unable" and "wireless" are."""
        stems = (word.removeprefix(prefix) for prefix in ("un", "non", "in", "im", "dis") if word.startswith(prefix))
        return word.endswith("less") or any(
            not self.entry(stem).senses.isdisjoint(self.entry(word).opposed) for stem in stems if stem
        )

    def bases(self, word: str) -> list[str]:
        """The known words that this one may be an inflection of."""
        found = [word[: -len(ending)] + added for ending, added in _ENDINGS if word.endswith(ending)]
        found += [base[:-1] for base in found if len(base) > 3 and base[-1] == base[-2]]
        known = [base for base in found if len(base) > 2 and (base in self.english or base in self.listed)]
        return [self.irregular[word], *known] if word in self.irregular else known

    def _entry(self, word: str) -> Lexeme:
        role = DENIAL if word in self.lists["denial"] else FUNCTION if word in self.lists["function"] else CONTENT
        if not word[0].isalnum():
            role = MARK
        is_agent = word.endswith("er") and word in self.english and word not in self.irregular
        bases = self.bases(word)[:2] if role == CONTENT and not self.english.get(word, "").startswith("!") else []
        senses, opposed = set[str](), set[str]()
        for form in (word, *bases):
            shared, _, against = (
                self.english.get(form, "").lstrip("!").partition("|") if role == CONTENT else ("", "", "")
            )
            senses.update(shared.split(), self.senses.get(form, ()))
            opposed.update(against.split(), self.opposed.get(form, ()))
        is_known = bool(bases) or word in self.english or word in self.listed or role != CONTENT
        is_name = (
            self.english.get(word, "").startswith("!") or word in self.lists["name"] or word in self.lists["alias"]
        )
        is_lone_letter = len(word) == 1 and word.isascii() and role == CONTENT
        members = self.members.get(word) or self.members.get(bases[0] if bases and word[-1] == "s" else "", [])
        key = bases[0] if bases and not is_agent else word
        if is_lone_letter:
            senses.clear()
        return Lexeme(
            key,
            role,
            frozenset(senses),
            frozenset(opposed - senses),
            tuple(members),
            is_known,
            role == CONTENT and (is_name or is_lone_letter),
        )


@lru_cache(4)
def lexicon_of(packed: bytes) -> Lexicon:
    return Lexicon(packed)
