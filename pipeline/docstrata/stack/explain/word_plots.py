"""These plots show single words: their attention by class, and a map of their vectors."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox

from docstrata.stack.explain.drawing import (
    BLUE,
    LINE,
    ORANGE,
    POINTS_PER_INCH,
    WIDTH,
    as_image,
    count_lines,
    points_wide,
    wrapped,
)

_SHIFTS = (0, 1, -1, 2, -2)  # the lines by which a word may move, in the order tried


@as_image
def attention_by_class(word: str, weights: Mapping[str, np.ndarray], note: str = "") -> Figure:
    """Draw for each class a histogram of the attention weights that one word was given, and a note below."""
    captions = []
    for label, values in weights.items():
        noun = "use" if len(values) == 1 else "uses"
        captions.append(wrapped(f"{label}: {len(values):,} {noun}", 3.1))
    title = wrapped(f"Attention on “{word}”, by true class", 3.4)
    note = wrapped(note, 3.8)
    figure = Figure((WIDTH, 0.7 + LINE * count_lines(title, note, *captions) + 0.55 * len(weights)))
    rows = figure.subplots(len(weights), sharex=True, squeeze=False)[:, 0]
    for axes, caption, values in zip(rows, captions, weights.values(), strict=True):
        if len(values):
            counts, edges = np.histogram(values.clip(0, 1), np.linspace(0, 1, 21))
            axes.stairs(counts, edges, fill=True, color=BLUE)
            axes.axvline(values.mean(), color=ORANGE, linestyle="--")
        axes.set_title(caption, loc="left", size=10, pad=4)
        axes.set_yticks([])
    rows[-1].set(xlabel="share of its sentence's or clause's attention", xlim=(0, 1))
    rows[-1].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.suptitle(title)
    figure.supxlabel(note, size=10)
    return figure


@as_image
def word_map(words: Sequence[str], points: np.ndarray, inches: tuple[float, float]) -> Figure:
    """Write each word at its point. One that would cover an earlier word moves a little, or is left out."""
    figure = Figure(inches)
    figure.set_layout_engine("none")
    width, height = POINTS_PER_INCH * np.array(inches)
    line = POINTS_PER_INCH * LINE
    positions = (points - points.min(0)) / np.ptp(points, axis=0).clip(min=1e-9)  # from 0 to 1
    taken: list[Bbox] = []
    for word, (across, up) in zip(words, positions, strict=True):
        word_width = points_wide(word) + 6
        if word_width >= width:
            continue
        left = across * (width - word_width)
        for shift in _SHIFTS:
            bottom = line * (2 + shift) + up * (height - 5.2 * line)
            box = Bbox.from_bounds(left, bottom + 0.1, word_width, line - 0.2)
            if not box.count_overlaps(taken):
                figure.text((left + word_width / 2) / width, (bottom + line / 3) / height, word, ha="center")
                taken.append(box)
                break
    return figure
