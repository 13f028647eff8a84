"""Name the figures by which models are ranked, and print them."""

from typing import NamedTuple


class Metric(NamedTuple):
    """A metric knows its names, and which way is better."""

    key: str  # in files
    title: str
    is_share: bool = True
    higher_is_better: bool = True

    def show(self, value: float) -> str:
        """Print a share as a percentage, and anything else as a number."""
        if self.is_share:
            return f"{value:.1%}"
        return show_number(value)

    def show_range(self, low: float, high: float) -> str:
        """Print an interval, such as 80.5% to 95.5%."""
        return f"{self.show(low)} to {self.show(high)}"


ACCURACY = Metric("accuracy", "accuracy")
MICRO_F1 = Metric("micro_f1", "micro-F1")
PEARSON = Metric("pearson", "correlation", is_share=False)
MAE = Metric("mae", "mean absolute error", is_share=False, higher_is_better=False)
METRICS = {metric.key: metric for metric in (ACCURACY, MICRO_F1, PEARSON, MAE)}


def show_number(value: float) -> str:
    """Print three significant digits, or the whole part if that is longer."""
    if abs(value) >= 99.95:
        return f"{value:z,.0f}"
    return f"{value:z#.3g}"
