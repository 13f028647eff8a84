"""The figures by which models are ranked, and how each is printed."""

from typing import NamedTuple


class Metric(NamedTuple):
    key: str  # in files
    title: str
    is_share: bool = True
    higher_is_better: bool = True

    def show(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else show_number(value)

    def show_range(self, low: float, high: float) -> str:
        return f"{self.show(low)} to {self.show(high)}"

    def renamed(self, key: str) -> str:
        """The training loop calls any validation score accuracy."""
        return key.replace("accuracy", self.key)


ACCURACY, MICRO_F1 = Metric("accuracy", "accuracy"), Metric("micro_f1", "micro-F1")
PEARSON = Metric("pearson", "correlation", is_share=False)
MAE = Metric("mae", "mean absolute error", is_share=False, higher_is_better=False)
METRICS = {metric.key: metric for metric in (ACCURACY, MICRO_F1, PEARSON, MAE)}


def show_number(value: float) -> str:
    """Three significant digits, or the whole part if that is longer."""
    return f"{value:z,.0f}" if abs(value) >= 99.95 else f"{value:z#.3g}"
