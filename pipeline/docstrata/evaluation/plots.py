"""The run's figures, as PNG bytes. Series differ in line and marker as well as in colour."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from docstrata.evaluation.calibration import Reliability
from docstrata.evaluation.metrics import ACCURACY, Metric, show_number
from docstrata.evaluation.number_scores import COVERAGE
from docstrata.evaluation.promise import Claims
from docstrata.evaluation.scores import Scores, wilson_interval

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
MOST_CLASSES_DRAWN = 20
_STYLE = {
    "text.parse_math": False,  # a label such as $5 is text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _as_png(draw: Callable[..., Figure]) -> Callable[..., bytes]:
    @wraps(draw)
    def render(*arguments: object) -> bytes:
        buffer = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page's tables name every class
            draw(*arguments).savefig(buffer, format="png", dpi=140, metadata={"Software": None})
        return buffer.getvalue()

    return render


def _short(label: str) -> str:
    return label if len(label) <= 18 else label[:17] + "…"


@_as_png
def learning_curve(
    epochs: Sequence[Mapping[str, float]], best_epoch: int, metric: Metric = ACCURACY
) -> Figure:
    figure = Figure((5, 4.4))
    loss, accuracy = figure.subplots(2, sharex=True)
    series = {name: [epoch[name] for epoch in epochs] for name in epochs[0]}
    loss.plot(series["epoch"], series["train_loss"], "s--", color=ORANGE, markersize=4, label="training")
    loss.plot(series["epoch"], series["validation_loss"], "o-", color=BLUE, markersize=4, label="validation")
    accuracy.plot(series["epoch"], series[f"validation_{metric.key}"], "o-", color=BLUE, markersize=4)
    loss.axvline(best_epoch, color=GREY, linestyle=":", label="epoch kept")
    accuracy.axvline(best_epoch, color=GREY, linestyle=":")
    loss.set(title="Learning curve", ylabel="loss")
    loss.legend()
    accuracy.set(xlabel="epoch", ylabel=f"validation {metric.title}")
    if metric.is_share:
        accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    accuracy.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@_as_png
def confusion_matrix(scores: Scores) -> Figure:
    counts, labels = np.array(scores.confusion), list(scores.classes)
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    drawn = np.sort(np.argsort(-counts.sum(1), kind="stable")[:MOST_CLASSES_DRAWN])
    counts, shares = counts[np.ix_(drawn, drawn)], shares[np.ix_(drawn, drawn)]
    extra = 0.25 * max(len(drawn) - 6, 0)
    figure = Figure((5 + extra, 4.4 + extra))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=ink, size=8 if extra else 10)
    names = [_short(labels[index]) for index in drawn]
    slanted = sum(map(len, names)) > 30
    axes.set_xticks(range(len(names)), names, rotation=45 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(len(names)), names)
    title = "Confusion matrix" + (f": the {len(drawn)} largest classes" if len(drawn) < len(labels) else "")
    axes.set(title=title, xlabel="predicted", ylabel="true")
    return figure


@_as_png
def outcomes_by_label(
    labels: Sequence[str], found: np.ndarray, missed: np.ndarray, wrong: np.ndarray
) -> Figure:
    drawn = np.argsort(-(found + missed), kind="stable")[:MOST_CLASSES_DRAWN]
    figure = Figure((5, max(3.2, 1.4 + 0.24 * len(drawn))))
    axes, start = figure.subplots(), np.zeros(len(drawn))
    kinds = (
        ("found", found, BLUE, ""),
        ("missed", missed, "#cccccc", ""),
        ("wrongly given", wrong, ORANGE, "///"),
    )
    for name, counts, colour, hatch in kinds:
        axes.barh(range(len(drawn)), counts[drawn], left=start, color=colour, hatch=hatch, label=name)
        start = start + counts[drawn]
    axes.set_yticks(range(len(drawn)), [_short(labels[index]) for index in drawn])
    title = f"The {len(drawn)} commonest labels" if len(drawn) < len(labels) else "Outcomes by label"
    axes.set(title=title, xlabel="documents", ylim=(len(drawn) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@_as_png
def true_against_predicted(
    truth: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Figure:
    figure = Figure((5, 4.4))
    axes, order = figure.subplots(), values.argsort()
    band = {"color": "#dddddd", "label": f"{COVERAGE:.0%} interval"}
    axes.fill_between(values[order], low[order], high[order], **band)  # type: ignore[arg-type]
    axes.plot(values[order], values[order], ":", color="black", label="perfect")
    axes.plot(values, truth, ".", color=BLUE, alpha=max(0.1, min(1, 200 / len(values))), label="documents")
    axes.set(title="True against predicted", xlabel="predicted", ylabel="true")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@_as_png
def coverage(values: np.ndarray, covered: np.ndarray) -> Figure:
    """Of the intervals, for low to high predictions. Their one width need not suit them all."""
    figure = Figure((5, 4.4))
    axes, groups = figure.subplots(), np.array_split(values.argsort(), min(5, -(-len(values) // 20)))
    shares = np.array([covered[group].mean() for group in groups])
    ends = np.transpose([wilson_interval(int(covered[group].sum()), len(group)) for group in groups])
    axes.errorbar(
        range(len(groups)), shares, np.abs(ends - shares), fmt="o", color=BLUE, label="with 95% interval"
    )
    axes.axhline(COVERAGE, color=GREY, linestyle=":", label="the aim")
    axes.set_xticks(range(len(groups)), [show_number(values[group].mean()) for group in groups])
    axes.set(title=f"The intervals hold {covered.mean():.1%}", xlabel="mean prediction", ylim=(0, 1.03))
    axes.set(ylabel="true values within the interval", xlim=(-0.5, len(groups) - 0.5))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@_as_png
def calibration(reliability: Reliability, counted: str = "documents") -> Figure:
    figure = Figure((5, 4.4))
    axes = figure.subplots()
    lowest = min(reliability.confidence.min(), reliability.accuracy.min(), 0.5)
    axes.plot([lowest, 1], [lowest, 1], ":", color=GREY, label="perfect calibration")
    axes.plot(reliability.confidence, reliability.accuracy, "o-", color=BLUE, label=f"{counted} in each bin")
    for x, y, count in zip(reliability.confidence, reliability.accuracy, reliability.documents, strict=True):
        axes.annotate(f"{count:,}", (x, y), xytext=(-5, 5), textcoords="offset points", ha="right", size=8)
    title = f"Calibration: {100 * reliability.expected_error:.1f} points off on average"
    axes.set(title=title, xlabel="confidence", ylabel="accuracy")
    axes.margins(0.08)
    figure.legend(loc="outside lower center", ncols=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


@_as_png
def precision_against_coverage(claims: Claims, promises: Sequence[Mapping[str, float]]) -> Figure:
    figure = Figure((5, 4.4))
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
    axes.set(title="Precision against coverage", xlabel="coverage", ylabel="precision", xlim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@_as_png
def attention_by_class(word: str, weights: Mapping[str, np.ndarray]) -> Figure:
    """A histogram per class of the attention weights that one word was given."""
    figure = Figure((5, max(3.2, 0.8 + 0.72 * len(weights))))
    rows = figure.subplots(len(weights), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, (label, values) in zip(rows, weights.items(), strict=True):
        caption = f"{_short(label)}: n = {len(values):,}"
        if len(values):
            shares = np.full(len(values), 1 / len(values))
            axes.hist(values, np.linspace(0, 1, 21), weights=shares, color=BLUE)
            axes.axvline(values.mean(), color=ORANGE, linestyle="--")
            caption += f", mean {values.mean():.2f}"
        axes.set_title(caption, loc="right", size=9, pad=2)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    rows[-1].set(xlabel="attention weight within its unit", xlim=(0, 1))
    figure.suptitle(f"Attention on “{_short(word)}”, by true class")
    return figure


@_as_png
def word_map(words: Sequence[str], points: np.ndarray) -> Figure:
    """Earlier words win the space: a word that would cover another is left out."""
    figure = Figure((9, 6))
    renderer = FigureCanvasAgg(figure).get_renderer()
    axes = figure.subplots()
    axes.scatter(*points.T, alpha=0)
    axes.set_title("Word vectors in two dimensions (t-SNE)")
    axes.set_axis_off()
    figure.draw_without_rendering()
    taken: list[Bbox] = []
    for word, (x, y) in zip(words, points, strict=True):
        text = axes.text(x, y, _short(word), ha="center", va="center", size=10, in_layout=False)
        box = text.get_window_extent(renderer).expanded(1.08, 0.9)
        if box.count_overlaps(taken):
            text.remove()
        else:
            taken.append(box)
    return figure
