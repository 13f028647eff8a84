"""The run's figures, as image files. Series differ in line and marker as well as in colour.

A figure for the report is WIDTH inches wide and has no text under 10 points, so that a phone can show it.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from docstrata.targets.evaluation.calibration import Reliability
from docstrata.targets.evaluation.confusion import MOST_CLASSES_DRAWN, Matrix
from docstrata.targets.evaluation.metrics import ACCURACY, Metric, show_number
from docstrata.targets.evaluation.number_scores import COVERAGE
from docstrata.targets.evaluation.promise import Claims
from docstrata.targets.evaluation.scores import Scores, wilson_interval

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
WIDTH, HEIGHT, LINE = 4, 3.8, 0.17  # inches; the last is of a line of text
_STYLE = {
    "text.parse_math": False,  # a label such as $5 is text
    "font.size": 10,
    "figure.titlesize": 11,
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "docstrata",
    "legend.columnspacing": 1,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _as_image(draw: Callable[..., Figure]) -> Callable[..., bytes]:
    @wraps(draw)
    def render(*arguments: object, svg: bool = False, **keywords: object) -> bytes:
        buffer, undated = io.BytesIO(), {"Creator": None, "Date": None} if svg else {"Software": None}
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page's tables name every class
            figure = draw(*arguments, **keywords)
            figure.savefig(buffer, format="svg" if svg else "png", dpi=175, metadata=undated)
        return buffer.getvalue()

    return render


def _points_wide(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)[0]


def _wrapped(text: str, inches: float) -> str:
    """On as many lines as it needs, and without the characters that SVG forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    length = max(len(text), 1)
    while (widest := max(map(_points_wide, lines := textwrap.wrap(text, length)), default=0)) > 72 * inches:
        length = min(length - 1, int(length * 72 * inches / widest) + 1)
    return "\n".join(lines)


def _lines(*texts: str) -> int:
    return sum(1 + text.count("\n") for text in texts)


@_as_image
def learning_curve(
    epochs: Sequence[Mapping[str, float]], best_epoch: int, metric: Metric = ACCURACY
) -> Figure:
    figure = Figure((WIDTH, HEIGHT))
    loss, accuracy = figure.subplots(2, sharex=True)
    series = {name: [epoch[name] for epoch in epochs] for name in epochs[0]}
    loss.plot(series["epoch"], series["train_loss"], "s--", color=ORANGE, markersize=4, label="training")
    loss.plot(series["epoch"], series["validation_loss"], "o-", color=BLUE, markersize=4, label="validation")
    accuracy.plot(series["epoch"], series[f"validation_{metric.key}"], "o-", color=BLUE, markersize=4)
    loss.axvline(best_epoch, color=GREY, linestyle=":", label="epoch kept")
    accuracy.axvline(best_epoch, color=GREY, linestyle=":")
    loss.set(ylabel="loss")
    figure.suptitle("Learning curve")
    figure.legend(loc="outside lower center", ncols=3)
    accuracy.set(xlabel="epoch", ylabel=_wrapped(f"validation {metric.title}", 1.1))
    if metric.is_share:
        accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    accuracy.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@_as_image
def confusion_matrix(scores: Scores) -> Figure:
    """It grows with the classes. The report has a table in its place."""
    matrix = Matrix.of(scores)
    shares, names = matrix.shares, [_wrapped(label, 3.5) for label in matrix.labels]
    columns = [*names, "others"] if matrix.left_out else names
    margin = max(_points_wide(line) for name in columns for line in name.split("\n")) / 72
    side = max(
        2.8 / len(columns), LINE * max(map(_lines, names)) + 0.1, 0.1 * len(f"{matrix.counts.max():,} ")
    )
    is_upright = margin > side - 0.1
    figure = Figure((0.6 + margin + side * len(columns), 1 + margin * is_upright + side * len(names)))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(matrix.counts):
        if count or row == column:
            ink = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=ink, in_layout=False)
    axes.set_xticks(range(len(columns)), columns, rotation=90 * is_upright)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true")
    choice = f": the {len(names)} classes, of {len(scores.classes):,}, with the most mistakes"
    figure.suptitle("Confusion matrix" + choice * bool(matrix.left_out))
    return figure


@_as_image
def outcomes_by_label(
    labels: Sequence[str], found: np.ndarray, missed: np.ndarray, wrong: np.ndarray
) -> Figure:
    drawn = np.argsort(-(found + missed), kind="stable")[:MOST_CLASSES_DRAWN]
    names = [_wrapped(labels[index], 1.7) for index in drawn]
    heights = np.array([LINE * _lines(name) + 0.06 for name in names])
    places, figure = heights.cumsum() - heights / 2, Figure((WIDTH, max(2.6, 1.3 + heights.sum())))
    axes, start = figure.subplots(), np.zeros(len(drawn))
    kinds = (
        ("found", found, BLUE, ""),
        ("missed", missed, "#cccccc", ""),
        ("wrongly given", wrong, ORANGE, "///"),
    )
    for name, counts, colour, hatch in kinds:
        axes.barh(places, counts[drawn], LINE, left=start, color=colour, hatch=hatch, label=name)
        start = start + counts[drawn]
    axes.set_yticks(places, names)
    choice = f"The {len(drawn)} commonest labels, of {len(labels):,}"
    figure.suptitle(choice if len(drawn) < len(labels) else "Outcomes by label")
    axes.set(xlabel="documents", ylim=(heights.sum(), 0))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=3))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@_as_image
def true_against_predicted(
    truth: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Figure:
    figure = Figure((WIDTH, HEIGHT))
    axes, order = figure.subplots(), values.argsort()
    band = {"color": "#dddddd", "label": f"{COVERAGE:.0%} interval"}
    axes.fill_between(values[order], low[order], high[order], **band)  # type: ignore[arg-type]
    axes.plot(values[order], values[order], ":", color="black", label="perfect")
    axes.plot(values, truth, ".", color=BLUE, alpha=max(0.1, min(1, 200 / len(values))), label="documents")
    axes.set(xlabel="predicted", ylabel="true")
    axes.xaxis.set_major_locator(MaxNLocator(nbins=4))
    figure.suptitle("True against predicted")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@_as_image
def coverage(values: np.ndarray, covered: np.ndarray) -> Figure:
    """Of the intervals, for low to high predictions. Their one width need not suit them all."""
    figure = Figure((WIDTH, HEIGHT))
    axes, groups = figure.subplots(), np.array_split(values.argsort(), min(5, -(-len(values) // 20)))
    shares = np.array([covered[group].mean() for group in groups])
    ends = np.transpose([wilson_interval(int(covered[group].sum()), len(group)) for group in groups])
    axes.errorbar(
        range(len(groups)), shares, np.abs(ends - shares), fmt="o", color=BLUE, label="with 95% interval"
    )
    axes.axhline(COVERAGE, color=GREY, linestyle=":", label="the aim")
    means = [show_number(values[group].mean()) for group in groups]
    axes.set_xticks(range(len(groups)), means, rotation=90 * (max(map(len, means)) > 6))
    figure.suptitle(f"The intervals hold {covered.mean():.1%}")
    axes.set(xlabel="mean prediction", ylim=(0, 1.03))
    axes.set(ylabel="true values inside", xlim=(-0.5, len(groups) - 0.5))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@_as_image
def calibration(reliability: Reliability, counted: str = "documents") -> Figure:
    figure = Figure((WIDTH, HEIGHT))
    axes, sizes = figure.subplots(2, sharex=True, height_ratios=(3.5, 1))
    lowest = min(reliability.confidence.min(), reliability.accuracy.min(), 0.5)
    axes.plot([lowest, 1], [lowest, 1], ":", color=GREY, label="perfect calibration")
    axes.plot(reliability.confidence, reliability.accuracy, "o-", color=BLUE, label="this model")
    axes.set(ylabel="accuracy")
    sizes.bar(reliability.confidence, reliability.documents, (1 - lowest) / 30, color=GREY)
    sizes.set(xlabel="confidence", ylabel=counted)
    sizes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=2))
    figure.suptitle(f"Calibration: {100 * reliability.expected_error:.1f} points off on average")
    figure.legend(loc="outside lower center", ncols=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


@_as_image
def precision_against_coverage(claims: Claims, promises: Sequence[Mapping[str, float]]) -> Figure:
    figure = Figure((WIDTH, HEIGHT))
    axes, right, given = figure.subplots(), claims.right[claims.order()], claims.given[claims.order()]
    drawn = np.flatnonzero(given.cumsum() >= min(10, max(given.sum(), 1)))  # the first few are only noise
    precision = right.cumsum()[drawn] / given.cumsum()[drawn]
    axes.plot((drawn + 1) / len(claims.given), precision, color=BLUE, label="on the test documents")
    axes.plot(
        *([row[name] for row in promises] for name in ("coverage", "promised")),
        "s",
        color=ORANGE,
        label="promised",
    )
    figure.suptitle("Precision against coverage")
    axes.set(xlabel="coverage", ylabel="precision", xlim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@_as_image
def attention_by_class(word: str, weights: Mapping[str, np.ndarray], note: str = "") -> Figure:
    """A histogram per class of the attention weights that one word was given. `note` goes below."""
    captions = [
        _wrapped(f"{label}: {len(own):,} use{'s' * (len(own) != 1)}", 3.1) for label, own in weights.items()
    ]
    title, note = _wrapped(f"Attention on “{word}”, by true class", 3.4), _wrapped(note, 3.8)
    figure = Figure((WIDTH, 0.7 + LINE * _lines(title, note, *captions) + 0.55 * len(weights)))
    rows = figure.subplots(len(weights), sharex=True, squeeze=False)[:, 0]
    for axes, caption, values in zip(rows, captions, weights.values(), strict=True):
        if len(values):
            axes.stairs(*np.histogram(values.clip(0, 1), np.linspace(0, 1, 21)), fill=True, color=BLUE)
            axes.axvline(values.mean(), color=ORANGE, linestyle="--")
        axes.set_title(caption, loc="left", size=10, pad=4)
        axes.set_yticks([])
    rows[-1].set(xlabel="share of its sentence's or clause's attention", xlim=(0, 1))
    rows[-1].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.suptitle(title)
    figure.supxlabel(note, size=10)
    return figure


@_as_image
def word_map(words: Sequence[str], points: np.ndarray, size: tuple[float, float] = (9, 5.5)) -> Figure:
    """Earlier words win the space: one that would cover another moves up to two lines, or is left out."""
    figure, (width, height), line = Figure(size), 72 * np.array(size), 72 * LINE
    figure.set_layout_engine("none")
    places = (points - points.min(0)) / np.ptp(points, axis=0).clip(min=1e-9)
    taken: list[Bbox] = []
    for word, (across, up) in zip(words, places, strict=True):
        room = _points_wide(word) + 6
        left = across * (width - room)
        for bottom in line * (2 + np.array([0, 1, -1, 2, -2])) + up * (height - 5.2 * line):
            box = Bbox.from_bounds(left, bottom + 0.1, room, line - 0.2)
            if room < width and not box.count_overlaps(taken):
                figure.text((left + room / 2) / width, (bottom + line / 3) / height, word, ha="center")
                taken.append(box)
                break
    return figure
