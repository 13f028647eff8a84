"""An explanation is laid out as rows, shades and arcs, ready for a template."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from docstrata.stack.explain.reasons import Column, Phrase, Reasons, Unit, Word
from docstrata.stack.explain.unit_predictions import UnitPrediction, unit_predictions

SHADES = 6
UNDERLINES = 3
# A text beyond either limit is folded, under excerpts of its strongest units.
UNFOLDED_LINES = 20
UNFOLDED_CHARACTERS = 1000
EXCERPTS = 3
EXCERPT_LINES = 3
EXCERPT_CHARACTERS = 170

_INDENTED_OR_FENCED = re.compile(r"^(?:(?: {2}|\t)[ \t]*+\S|```)", re.MULTILINE)


@dataclass(frozen=True)
class Piece:
    """A piece is a word with its CSS classes, or the text between two words."""

    text: str
    word: Word | None = None
    style: str = ""


@dataclass(frozen=True)
class Row:
    """A row shows one unit."""

    unit: Unit
    pieces: list[Piece]
    bar: float | None  # the unit's weight, from 0 to 1
    number: int  # from 1
    prediction: UnitPrediction | None
    is_code: bool  # so that its columns should line up


@dataclass(frozen=True)
class Arc:
    """An arc in the margin joins a unit's row to its head's."""

    dependent: int
    head: int
    width: float  # a share of the margin


@dataclass(frozen=True)
class Layout:
    """It holds all that a page or a terminal shows of one explanation."""

    explanation: Reasons
    rows: list[Row]
    arcs: list[Arc]
    lanes: int  # of arcs, side by side
    strongest_for: list[Phrase]
    strongest_against: list[Phrase]
    others: Sequence["Layout"]  # of the document's further labels
    decimals: int  # of a contribution
    excerpts: Sequence[Row]  # of a long text

    @property
    def columns(self) -> list[Column]:
        """The table's other columns stand in the order of their strength."""
        return sorted(self.explanation.columns, key=lambda column: -abs(column.contribution))

    @property
    def has_tree(self) -> bool:
        """The units are joined in a discourse tree."""
        return any(row.unit.head is not None for row in self.rows)

    @property
    def has_bars(self) -> bool:
        """The model gave attention to the units, or to their links."""
        return any(row.bar is not None for row in self.rows)

    @property
    def has_unit_predictions(self) -> bool:
        """The units were scored alone. A text's only unit would just repeat the prediction."""
        return len(self.rows) > 1 and any(row.unit.scores for row in self.rows)


def lay_out(explanation: Reasons) -> Layout:
    """Arrange an explanation, and those of its further labels."""
    text = explanation.text
    words = explanation.words
    strongest = max((abs(word.contribution) for word in words), default=0) or 1
    rows = _rows(explanation, strongest)
    arcs, lanes = _arcs(explanation.units)
    decimals = 2
    if explanation.value is not None:  # a number's units may be of any size
        decimals = int(np.clip(1 - np.floor(np.log10(strongest)), 0, 6))
    excerpts = []
    n_lines = sum(1 + text.count("\n", unit.start, unit.end) for unit in explanation.units)
    if n_lines > UNFOLDED_LINES or len(text) > UNFOLDED_CHARACTERS:
        excerpts = _excerpts(rows)
    return Layout(
        explanation=explanation,
        rows=rows,
        arcs=arcs,
        lanes=lanes,
        strongest_for=[phrase for phrase in explanation.phrases if phrase.contribution > 0],
        strongest_against=[phrase for phrase in explanation.phrases if phrase.contribution < 0],
        others=list(map(lay_out, explanation.others)),
        decimals=decimals,
        excerpts=excerpts,
    )


def _rows(explanation: Reasons, strongest: float) -> list[Row]:
    text = explanation.text
    units = explanation.units
    bars = _bars(units)
    attention = list(map(_word_attention, units, bars))
    darkest = max((value for values in attention for value in values), default=0) or 1
    edges = _row_edges(text, units)
    predictions = unit_predictions(explanation)
    rows = []
    is_fenced = False
    for index, unit in enumerate(units):
        position = edges[index]
        pieces = []
        for word, value in zip(unit.words, attention[index], strict=True):
            pieces += _between_words(explanation, position, word.start)
            pieces.append(Piece(word.text, word, _style(word, value, darkest, strongest)))
            position = word.end
        pieces += _between_words(explanation, position, edges[index + 1])
        marks = _INDENTED_OR_FENCED.findall(text, edges[index], edges[index + 1])
        rows.append(Row(unit, pieces, bars[index], index + 1, predictions[index], is_fenced or bool(marks)))
        if marks.count("```") % 2 == 1:
            is_fenced = not is_fenced
    return rows


def _between_words(explanation: Reasons, start: int, end: int) -> list[Piece]:
    """Mark the parts of this span that `data.ignore` hid from the model."""
    text = explanation.text
    pieces = []
    index = bisect_right(explanation.ignored, start, key=lambda span: span[1])
    while index < len(explanation.ignored) and explanation.ignored[index][0] < end:
        first, after = explanation.ignored[index]
        pieces.append(Piece(text[start:first]))
        pieces.append(Piece(text[max(start, first) : min(after, end)], style="ignored"))
        start = after
        index += 1
    return [*pieces, Piece(text[start:end])]


def _bars(units: list[Unit]) -> list[float | None]:
    """A document's attention adds up to 1, so its largest fills the bar. A link's runs from 0 to 1."""
    heaviest = max((unit.weight or 0 for unit in units), default=0) or 1
    return [unit.link_weight if unit.weight is None else unit.weight / heaviest for unit in units]


def _word_attention(unit: Unit, bar: float | None) -> list[float]:
    """As in HAN's figures, a word's weight is multiplied by the square root of its unit's.

    Only weight above an even share counts, so that words do not stand out because their unit is short.
    """
    scale = 1 if bar is None else bar**0.5
    return [max((word.weight or 0) - 1 / len(unit.words), 0) * scale for word in unit.words]


def _row_edges(text: str, units: list[Unit]) -> list[int]:
    """Divide the whole text among the rows. A line's indentation goes with the unit that it opens."""
    edges = [0]
    for before, unit in pairwise(units):
        line_break = text.rfind("\n", before.end, unit.start)
        edges.append(unit.start if line_break < 0 else line_break + 1)
    return [*edges, len(text)]


def _style(word: Word, attention: float, darkest: float, strongest: float) -> str:
    classes = []
    shade = round((SHADES - 1) * attention / darkest)
    if shade > 0:
        classes.append(f"s{shade}")
    underline = min(int((UNDERLINES + 2) * abs(word.contribution) / strongest), UNDERLINES)
    if underline > 0:
        side = "for" if word.contribution > 0 else "against"
        classes += [side, f"u{underline}"]
    return " ".join(classes)


def _excerpts(rows: list[Row]) -> list[Row]:
    """Choose the units that push hardest, and the hardest push the other way, in the order of the text."""
    ranked = sorted(rows, key=lambda row: -abs(row.unit.contribution))
    opposed = [row for row in ranked if row.unit.contribution * ranked[0].unit.contribution < 0]
    chosen = {row.number: row for row in ranked[:EXCERPTS] + opposed[:1]}
    return [replace(chosen[number], pieces=_shortened(chosen[number].pieces)) for number in sorted(chosen)]


def _shortened(pieces: list[Piece]) -> list[Piece]:
    """Keep a few lines around the strongest word."""
    text = "".join(piece.text for piece in pieces)
    edges = np.cumsum([0, *(len(piece.text) for piece in pieces)]).tolist()
    strongest = int(np.argmax([abs(piece.word.contribution) if piece.word else -1 for piece in pieces]))
    first, after = _excerpt_span(text, edges[strongest])
    kept = []
    if text[:first].strip():
        kept.append(Piece("… "))
    for index, (start, end) in enumerate(pairwise(edges)):
        is_cut_word = pieces[index].word and index != strongest and (start < first or end > after)
        if start < after and end > first and not is_cut_word:
            kept.append(replace(pieces[index], text=text[max(start, first) : min(end, after)]))
    if text[after:].strip():
        kept.append(Piece(" …"))
    return kept


def _excerpt_span(text: str, centre: int) -> tuple[int, int]:
    length = len(text.rstrip())
    first = max(min(centre - EXCERPT_CHARACTERS // 2, length - EXCERPT_CHARACTERS), 0)
    breaks = [found.start() for found in re.finditer("\r?\n", text[:length])]
    if len(breaks) >= EXCERPT_LINES:  # the excerpt starts no earlier than the line of its centre
        first = max(first, text.rfind("\n", 0, centre) + 1)
    after = min(length, first + EXCERPT_CHARACTERS)
    later_breaks = [position for position in breaks if position >= first]
    if len(later_breaks) >= EXCERPT_LINES:
        after = min(after, later_breaks[EXCERPT_LINES - 1])
    return first, after


def _arcs(units: list[Unit]) -> tuple[list[Arc], int]:
    """Short arcs lie nearest the text, and each longer one passes outside those that it spans.

    The arcs that reach a head from one side share a lane, since a head may have dozens.
    """
    bundles: dict[tuple[int, bool], list[int]] = {}  # the dependents, by head and side
    for index, unit in enumerate(units):
        if unit.head is not None and unit.head >= 0:
            bundles.setdefault((unit.head, index > unit.head), []).append(index)
    spans = {key: slice(min(key[0], *rows), max(key[0], *rows)) for key, rows in bundles.items()}

    outermost = np.zeros(len(units), dtype=int)  # the lane taken between each row and the next
    lanes = {}
    for key, span in sorted(spans.items(), key=lambda item: item[1].stop - item[1].start):
        lanes[key] = int(outermost[span].max()) + 1
        outermost[span] = lanes[key]
    n_lanes = max(lanes.values(), default=0)
    arcs = []
    for (head, side), lane in lanes.items():
        arcs += [Arc(dependent, head, (lane + 1) / (n_lanes + 1)) for dependent in bundles[head, side]]
    return arcs, n_lanes
