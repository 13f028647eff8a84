"""Lay another tokenizer's EDUs over our tokens, by their characters."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, takewhile
from operator import eq
from typing import NamedTuple

from docstrata.text.cleaning import blank_markup

# What tokenizers in the Penn Treebank's style respell, and what XML cannot hold.
_CHARACTERS = str.maketrans(
    dict.fromkeys('"“”„«»', "''")
    | dict.fromkeys("`‘’", "'")
    | dict.fromkeys("–—", "--")
    | dict.fromkeys("\ufffe\uffff", "\ufffd")
)
_ESCAPES = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
# Markup is no token of ours, but another tokenizer keeps it, perhaps in pieces.
_ESCAPE_OR_MARKUP = re.compile("|".join([*_ESCAPES, r"<br/?>|</?p>|(?:\\r)?\\n"]))
_QUOTED_CHARACTERS = 30


class Spelling(NamedTuple):
    """Pieces of text joined without white space, and where each one starts."""

    characters: str
    starts: list[int]


def exact_spelling(pieces: Sequence[str]) -> Spelling:
    pieces = ["".join(piece.split()) for piece in pieces]
    return Spelling("".join(pieces), [0, *accumulate(map(len, pieces))][:-1])


def loose_spelling(pieces: Sequence[str]) -> Spelling:
    """Equal for texts that differ in case, Unicode form, quotation marks, bracket escapes or markup."""
    characters, starts = exact_spelling([_fold(piece) for piece in pieces])
    matches = list(_ESCAPE_OR_MARKUP.finditer(characters))
    openings = [match.start() for match in matches]
    lost = [0, *accumulate(len(match[0]) - (match[0] in _ESCAPES) for match in matches)]

    def moved(start: int) -> int:
        n_before = bisect_left(openings, start)
        return max(start, matches[n_before - 1].end()) - lost[n_before] if n_before else start

    respelled = _ESCAPE_OR_MARKUP.sub(lambda match: _ESCAPES.get(match[0], ""), characters)
    return Spelling(respelled, [moved(start) for start in starts])


def _fold(piece: str) -> str:
    if not piece.isalnum():
        piece = blank_markup(piece)
    return unicodedata.normalize("NFKD", piece).casefold().translate(_CHARACTERS)


def first_tokens(edus: Sequence[str], words: Sequence[str]) -> list[int] | None:
    """Each EDU's first token, or None if the texts differ. A token belongs to the EDU in which it starts."""
    for spell in (exact_spelling, loose_spelling):
        theirs, ours = spell(edus), spell(words)
        if theirs.characters == ours.characters:
            return [bisect_left(ours.starts, start) for start in theirs.starts]
    return None


def first_difference(edus: Sequence[str], words: Sequence[str]) -> tuple[str, str]:
    """What the EDUs and the words say where they part."""
    theirs, ours = loose_spelling(edus).characters, loose_spelling(words).characters
    n_same = sum(takewhile(bool, map(eq, theirs, ours)))
    start = max(n_same - _QUOTED_CHARACTERS // 3, 0)
    return theirs[start : start + _QUOTED_CHARACTERS], ours[start : start + _QUOTED_CHARACTERS]
