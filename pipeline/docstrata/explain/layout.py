"""An explanation as rows, shades and arcs, ready for a template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from docstrata.explain.reasons import Reasons, Unit, Word

SHADES, UNDERLINES = 6, 3
LISTED_WORDS = 5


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


def lay_out(explanation: Reasons) -> Layout:
    units, words = explanation.units, explanation.words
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

    def pieces(index: int) -> Iterator[Piece]:
        position = units[index].start if index else 0
        for word, look in zip(units[index].words, looks[index], strict=True):
            yield Piece(explanation.text[position : word.start])
            shade = round((SHADES - 1) * look / darkest)
            push = min(int((UNDERLINES + 2) * abs(word.contribution) / strongest), UNDERLINES)
            side = "for" if word.contribution > 0 else "against"
            styles = [f"s{shade}"] * (shade > 0) + [f"{side} u{push}"] * (push > 0)
            yield Piece(word.text, word, " ".join(styles))
            position = word.end
        yield Piece(explanation.text[position : units[index + 1].start if index + 1 < len(units) else None])

    ranked = sorted(_summed(words), key=lambda word: -abs(word.contribution))
    arcs, lanes = _arcs(units)
    return Layout(
        explanation,
        [Row(unit, list(pieces(index)), bars[index]) for index, unit in enumerate(units)],
        arcs,
        lanes,
        [word for word in ranked if word.contribution > 0][:LISTED_WORDS],
        [word for word in ranked if word.contribution < 0][:LISTED_WORDS],
        list(map(lay_out, explanation.others)),
        # A number's units may be of any size.
        2 if explanation.value is None else int(np.clip(1 - np.floor(np.log10(strongest)), 0, 6)),
    )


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
