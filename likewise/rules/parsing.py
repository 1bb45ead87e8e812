"""A text as words, read from its tokens, so that every loader of a model sees the same ones."""

import re
from typing import NamedTuple

from .lexicon import CONTENT, DENIAL, FUNCTION, HAN, MARK, Lexeme, Lexicon, folded
from .quantities import Quantity, read_quantities

# Tokenizers differ in the spaces that they keep around punctuation and digits, so no rule depends on those.
_ATOM = re.compile(
    rf"[a-z]+(?![^\W\d_{HAN}]|[\u0300-\u036f])|\d+|[{HAN}]|(?:[^\W\d_{HAN}]|[\u0300-\u036f\u0900-\u0e7f\u3099\u309a])+|\S"
)
_CONTRACTED_DENIAL = re.compile(r"n ?' ?t\b")
_INITIALS = re.compile(r"\bu ?\. ?(?:s(?! ?\. ?a\b)|k)\b")
_HAN = re.compile(f"[{HAN}]")
_LONGEST_HAN_WORD = 5
_ASKING = ("不", "没")
_CLITICS = ("s", "m", "d")


class Word(NamedTuple):
    """`place` is its number among the text's atoms, and `size` how many it spans."""

    text: str
    entry: Lexeme
    place: int
    size: int = 1


class ParsedText(NamedTuple):
    """A text's words and quantities.

    Attributes:
        text: as the tokens spell it.
        atoms: its runs of letters, runs of digits, and single other characters.
        sequence: every word in order, with a quantity's first reading in its place.
        words: one word for each key, less quantities and punctuation.
        is_listed: whether its language is one that has word lists.
    """

    text: str
    atoms: list[str]
    sequence: list[Word]
    words: dict[str, Word]
    quantities: list[Quantity]
    denials: list[Word]
    is_listed: bool

    def span(self, place: int, size: int) -> tuple[int, int]:
        """Where these atoms stand in `text`."""
        found = [atom.span() for atom in _ATOM.finditer(_prepared(self.text))]
        return found[place][0], found[place + size - 1][1]


def _prepared(text: str) -> str:
    """With "n't" and "u.s" as words, and every character where it was."""
    lower = text.lower()
    lower = lower if len(lower) == len(text) else text
    lower = _INITIALS.sub(lambda found: re.sub("[ .]", "", found[0]).replace("us", "usa").ljust(len(found[0])), lower)
    return _CONTRACTED_DENIAL.sub(lambda found: "¬".ljust(len(found[0])), lower) if "'" in lower else lower


def _han_word(atoms: list[str], at: int, lexicon: Lexicon) -> int:
    """How many characters from here make the longest listed word."""
    for size in range(min(_LONGEST_HAN_WORD, len(atoms) - at), 1, -1):
        if atoms[at] + atoms[at + 1] in lexicon.han_starts and "".join(atoms[at : at + size]) in lexicon.han_words:
            return size
    return 1


def _terms(atoms: list[str], lexicon: Lexicon) -> list[tuple[str, int, int]]:
    """Each word's text, place and size, with listed phrases and Chinese words joined."""
    terms, resume = list[tuple[str, int, int]](), 0
    for at, text in enumerate(atoms):
        if at < resume:
            continue
        if text.isascii() and text not in lexicon.phrase_starts:
            terms.append((text, at, 1))
            continue
        size, following = 1, atoms[at + 1] if at + 1 < len(atoms) else ""
        if text == "¬":
            text = "not"
        elif text.isascii():
            if f"{text}_{following}" in lexicon.listed:
                text, size = f"{text}_{following}", 2
        elif following in _ASKING and atoms[at + 2 : at + 3] == [text]:
            # "能不能" asks, and denies nothing.
            resume = at + 2
            continue
        elif text + following in lexicon.han_starts and not (text == "一" and terms and terms[-1][0] in "十百零第"):
            size = _han_word(atoms, at, lexicon)
            text = "".join(atoms[at : at + size])
        terms.append((text, at, size))
        resume = at + size
    return terms


def _in_context(word: Word, before: str, after: str, lexicon: Lexicon, is_english: bool) -> Word:
    """Some words have another role beside certain others, or in another language."""
    text, entry = word.text, word.entry
    if entry.role == DENIAL:
        is_number_sign = text == "no" and (after == "." or after.isdecimal())
        return word._replace(entry=entry._replace(role=FUNCTION)) if is_number_sign else word
    if (
        (before == "'" and text in _CLITICS)
        or (after == "¬" and entry.role == CONTENT)
        or text in lexicon.plain_phrases
    ):
        return word._replace(
            entry=entry._replace(role=FUNCTION, senses=frozenset(), opposed=frozenset(), is_name=False)
        )
    if not is_english and (text in lexicon.lists["foreign denial"] or lexicon.denying_ending.search(text)):
        return word._replace(entry=entry._replace(role=DENIAL))
    return word


def _is_english(atoms: list[str], lexicon: Lexicon) -> bool:
    spelt = [lexicon.entry(atom) for atom in atoms if len(atom) > 1 and atom.isalpha()]
    if (small := len([entry for entry in spelt if entry.role != CONTENT])) >= 3:
        return True
    known = sum(entry.is_known for entry in spelt)
    return bool(spelt) and (known >= 0.85 * len(spelt) or (small >= 0.2 * len(spelt) and known >= 0.5 * len(spelt)))


def parse(text: str, lexicon: Lexicon) -> ParsedText:
    atoms = _ATOM.findall(_prepared(text))
    if not text.isascii():
        atoms = [atom if len(atom) == 1 and atom >= "\u3400" else folded(atom) or atom for atom in atoms]
    is_english, terms = _is_english(atoms, lexicon), _terms(atoms, lexicon)
    quantities = read_quantities(terms, lexicon, is_english)
    starts = {quantity.place: quantity for quantity in quantities if not quantity.is_loose}
    sequence, words, denials, resume = list[Word](), dict[str, Word](), list[Word](), 0
    has_contraction = "'" in atoms or "¬" in atoms
    for term, place, size in terms:
        if place in starts:
            resume = place + starts[place].size
            number = Lexeme(f"{starts[place].value:g}", CONTENT, frozenset(), frozenset(), (), True, False)
            sequence.append(Word(term, number, place, starts[place].size))
        if place < resume:
            continue
        word = Word(term, lexicon.entry(term), place, size)
        if not is_english or size > 1 or ((has_contraction or word.entry.role == DENIAL) and len(term) < 8):
            before, after = atoms[place - 1] if place else "", atoms[place + size] if place + size < len(atoms) else ""
            word = _in_context(word, before, after, lexicon, is_english)
        sequence.append(word)
        if word.entry.role == DENIAL:
            denials.append(word)
        elif word.entry.role != MARK:
            words.setdefault(word.entry.key, word)
    return ParsedText(text, atoms, sequence, words, quantities, denials, is_english or bool(_HAN.search(text)))
