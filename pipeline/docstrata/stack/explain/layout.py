"""An explanation as rows, shades and arcs, ready for a template."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from docstrata.stack.explain.readings import Reading, read_alone
from docstrata.stack.explain.reasons import Reasons, Unit, Word

SHADES, UNDERLINES = 6, 3
LISTED_WORDS = 5
# A text beyond either limit is folded, under excerpts of its strongest units.
UNFOLDED_LINES, UNFOLDED_CHARACTERS = 20, 1000
EXCERPTS, EXCERPT_LINES, EXCERPT_CHARACTERS = 3, 3, 170

_INDENTED_OR_FENCED = re.compile(r"^(?:(?: {2}|\t)[ \t]*+\S|```)", re.MULTILINE)


@dataclass(frozen=True)
class Piece:
    text: str
    word: Word | None = None  # None: the text between words
    style: str = ""


@dataclass(frozen=True)
class Row:
    unit: Unit
    pieces: list[Piece]
    bar: float | None  # the unit's weight, from 0 to 1
    number: int = 0  # from 1
    reading: Reading | None = None
    is_code: bool = False  # so that its columns should line up


@dataclass(frozen=True)
class Arc:
    dependent: int
    head: int
    width: float  # a share of the margin


@dataclass(frozen=True)
class Layout:
    explanation: Reasons
    rows: list[Row]
    arcs: list[Arc]
    lanes: int
    strongest_for: list[Word]
    strongest_against: list[Word]
    others: Sequence["Layout"] = ()  # of the document's further labels
    decimals: int = 2  # of a contribution
    excerpts: Sequence[Row] = ()  # of a long text

    @property
    def has_tree(self) -> bool:
        return any(row.unit.head is not None for row in self.rows)

    @property
    def has_bars(self) -> bool:
        return any(row.bar is not None for row in self.rows)

    @property
    def has_readings(self) -> bool:
        return any(row.unit.scores for row in self.rows)


def lay_out(explanation: Reasons) -> Layout:
    text, units, words = explanation.text, explanation.units, explanation.words
    # A document's attention adds up to 1, so its largest fills the bar. A link's runs from 0 to 1.
    heaviest = max((unit.weight or 0 for unit in units), default=0) or 1
    bars = [unit.link_weight if unit.weight is None else unit.weight / heaviest for unit in units]
    # As in HAN's figures, a word's shade is its weight times the square root of its unit's.
    scales = [1 if bar is None else bar**0.5 for bar in bars]
    looks = [
        [_excess_attention(word, unit) * scale for word in unit.words]
        for unit, scale in zip(units, scales, strict=True)
    ]
    darkest = max((look for row in looks for look in row), default=0) or 1
    strongest = max((abs(word.contribution) for word in words), default=0) or 1
    # A line's indentation goes with the unit that it opens.
    starts = (text.rfind("\n", before.end, unit.start) + 1 or unit.start for before, unit in pairwise(units))
    edges = [0, *starts, len(text)]

    def pieces(index: int) -> Iterator[Piece]:
        position = edges[index]
        for word, look in zip(units[index].words, looks[index], strict=True):
            yield Piece(text[position : word.start])
            shade = round((SHADES - 1) * look / darkest)
            push = min(int((UNDERLINES + 2) * abs(word.contribution) / strongest), UNDERLINES)
            side = "for" if word.contribution > 0 else "against"
            styles = [f"s{shade}"] * (shade > 0) + [f"{side} u{push}"] * (push > 0)
            yield Piece(word.text, word, " ".join(styles))
            position = word.end
        yield Piece(text[position : edges[index + 1]])

    rows, is_fenced = [], False
    for index, (unit, reading) in enumerate(zip(units, read_alone(explanation), strict=True)):
        marks = _INDENTED_OR_FENCED.findall(text, edges[index], edges[index + 1])
        rows.append(Row(unit, list(pieces(index)), bars[index], index + 1, reading, is_fenced or bool(marks)))
        is_fenced ^= marks.count("```") % 2 == 1
    lines = sum(1 + text.count("\n", unit.start, unit.end) for unit in units)
    ranked = sorted(_summed(words), key=lambda word: -abs(word.contribution))
    return Layout(
        explanation,
        rows,
        *_arcs(units),
        [word for word in ranked if word.contribution > 0][:LISTED_WORDS],
        [word for word in ranked if word.contribution < 0][:LISTED_WORDS],
        list(map(lay_out, explanation.others)),
        # A number's units may be of any size.
        2 if explanation.value is None else int(np.clip(1 - np.floor(np.log10(strongest)), 0, 6)),
        _excerpts(rows) if lines > UNFOLDED_LINES or len(text) > UNFOLDED_CHARACTERS else (),
    )


def _excerpts(rows: list[Row]) -> list[Row]:
    """The units that push hardest, and the hardest push the other way, in the order of the text."""
    ranked = sorted(rows, key=lambda row: -abs(row.unit.contribution))
    opposed = [row for row in ranked if row.unit.contribution * ranked[0].unit.contribution < 0]
    chosen = {row.number: row for row in ranked[:EXCERPTS] + opposed[:1]}
    return [replace(chosen[number], pieces=_shortened(chosen[number].pieces)) for number in sorted(chosen)]


def _shortened(pieces: list[Piece]) -> list[Piece]:
    """A few lines around the strongest word."""
    text, ends = "".join(piece.text for piece in pieces), np.cumsum([len(piece.text) for piece in pieces])
    best = int(np.argmax([abs(piece.word.contribution) if piece.word else -1 for piece in pieces]))
    centre, whole = ends[best] - len(pieces[best].text), len(text.rstrip())
    first = max(min(centre - EXCERPT_CHARACTERS // 2, whole - EXCERPT_CHARACTERS), 0)
    breaks = [found.start() for found in re.finditer("\r?\n", text[:whole])]
    if len(breaks) >= EXCERPT_LINES:
        first = max(first, text.rfind("\n", 0, centre) + 1)
    after = min(
        [whole, first + EXCERPT_CHARACTERS, *[at for at in breaks if at >= first][EXCERPT_LINES - 1 :]]
    )
    kept = []
    for piece, end in zip(pieces, ends.tolist(), strict=True):
        start = end - len(piece.text)
        is_split_word = piece.word and piece is not pieces[best] and (start < first or end > after)
        if start < after and end > first and not is_split_word:
            kept.append(replace(piece, text=text[max(start, first) : min(end, after)]))
    return [Piece("… " * bool(text[:first].strip())), *kept, Piece(" …" * bool(after < whole))]


def _summed(words: list[Word]) -> list[Word]:
    """Each different word once, with the contributions of all its uses."""
    firsts: dict[str, Word] = {}
    for word in words:
        first = firsts.get(key := word.text.casefold())
        firsts[key] = replace(first, contribution=first.contribution + word.contribution) if first else word
    return list(firsts.values())


def _excess_attention(word: Word, unit: Unit) -> float:
    """Attention above an even share, so that words do not stand out merely because their unit is short."""
    return 0 if word.weight is None else max(word.weight - 1 / len(unit.words), 0)


def _arcs(units: list[Unit]) -> tuple[list[Arc], int]:
    """Short arcs lie nearest the text, and each longer one passes outside those that it spans."""
    links = [
        (index, unit.head) for index, unit in enumerate(units) if unit.head is not None and unit.head >= 0
    ]
    heights, lanes = np.zeros(len(units), dtype=int), []
    links.sort(key=lambda link: abs(link[0] - link[1]))
    for link in links:
        spanned = heights[min(link) : max(link)]
        lanes.append(int(spanned.max()) + 1)
        spanned[:] = lanes[-1]
    n_lanes = max(lanes, default=0)
    return [Arc(*link, (lane + 1) / (n_lanes + 1)) for link, lane in zip(links, lanes, strict=True)], n_lanes
