"""Accuracy against the speed of prediction."""

import io
from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle
from statistics import fmean, harmonic_mean

from matplotlib.figure import Figure

from studies.suite.declaration import Rows
from studies.suite.means import Key, Mean

# A colour, a marker and the side of the labels, since systems can stand close together.
STYLES = (("#0072b2", "o", 1), ("#d55e00", "s", -1), ("#009e73", "^", 1), ("#cc79a7", "D", 1))


def points(means: Mapping[Key, Mean]) -> dict[str, dict[Rows, tuple[float, float]]]:
    """Return the speed and accuracy of each system at each size at which it ran on every corpus."""
    corpora = {corpus for corpus, _, _ in means}
    found: dict[str, dict[Rows, tuple[float, float]]] = defaultdict(dict)
    for rows, system in dict.fromkeys(key[1:] for key in means):
        ran = [mean for key, mean in means.items() if key[1:] == (rows, system)]
        if len(ran) == len(corpora):
            # At this speed it would read equally many documents of each corpus.
            speed = harmonic_mean([mean.predict_docs_per_cpu_second for mean in ran])
            found[system][rows] = (speed, 100 * fmean(mean.score for mean in ran))
    return found


def accuracy_against_speed(means: Mapping[Key, Mean]) -> bytes:
    """Draw a line for each system through its sizes, as PNG."""
    figure = Figure((6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for (system, by_size), (colour, marker, side) in zip(points(means).items(), cycle(STYLES)):
        axes.plot(
            *zip(*by_size.values(), strict=True), marker=marker, color=colour, linewidth=1, label=system
        )
        for rows, point in by_size.items():
            axes.annotate(
                f"{rows:,} rows",
                point,
                (8 * side, -3),
                textcoords="offset points",
                fontsize=9,
                color=colour,
                ha="left" if side > 0 else "right",
            )
    axes.set(
        xscale="log", xlabel="Documents predicted per CPU second, from raw text", ylabel="Mean accuracy, %"
    )
    axes.margins(0.2, 0.1)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(*axes.get_legend_handles_labels(), loc="lower left", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    return image.getvalue()
