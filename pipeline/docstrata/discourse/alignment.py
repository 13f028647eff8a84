"""Lay another tokenizer's EDUs over our tokens, by their characters."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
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


class Joined(NamedTuple):
    """It holds pieces of text without any white space, and where each one starts."""

    characters: str
    starts: list[int]


def join_exactly(pieces: Sequence[str]) -> Joined:
    """Join the pieces, and remove only their white space."""
    solid = ["".join(piece.split()) for piece in pieces]
    edges = [0, *accumulate(map(len, solid))]
    return Joined("".join(solid), edges[:-1])


def join_loosely(pieces: Sequence[str]) -> Joined:
    """Join the pieces so that case, Unicode form, quotation marks, bracket escapes and markup are lost."""
    characters, starts = join_exactly([_fold(piece) for piece in pieces])
    matches = list(_ESCAPE_OR_MARKUP.finditer(characters))
    openings = [match.start() for match in matches]
    lost = [0]  # the characters that the first so many matches remove
    for match in matches:
        lost.append(lost[-1] + len(match[0]) - len(_replacement(match)))

    def moved(start: int) -> int:
        n_before = bisect_left(openings, start)
        if not n_before:
            return start
        # A piece that starts inside a match moves to the match's end.
        return max(start, matches[n_before - 1].end()) - lost[n_before]

    respelled = _ESCAPE_OR_MARKUP.sub(_replacement, characters)
    return Joined(respelled, [moved(start) for start in starts])


def _replacement(match: re.Match[str]) -> str:
    return _ESCAPES.get(match[0], "")


def _fold(piece: str) -> str:
    if not piece.isalnum():
        piece = blank_markup(piece)
    return unicodedata.normalize("NFKD", piece).casefold().translate(_CHARACTERS)


def first_tokens(edus: Sequence[str], words: Sequence[str]) -> list[int] | None:
    """Find each EDU's first token, or None if the texts differ. A token is in the EDU in which it starts."""
    for join in (join_exactly, join_loosely):
        theirs = join(edus)
        ours = join(words)
        if theirs.characters == ours.characters:
            return [bisect_left(ours.starts, start) for start in theirs.starts]
    return None


def first_difference(edus: Sequence[str], words: Sequence[str]) -> tuple[str, str]:
    """Quote the EDUs and the words where they first differ."""
    theirs = join_loosely(edus).characters
    ours = join_loosely(words).characters
    n_same = 0
    while n_same < min(len(theirs), len(ours)) and theirs[n_same] == ours[n_same]:
        n_same += 1
    start = max(n_same - _QUOTED_CHARACTERS // 3, 0)
    return theirs[start : start + _QUOTED_CHARACTERS], ours[start : start + _QUOTED_CHARACTERS]
