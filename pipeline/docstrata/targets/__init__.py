"""A target is what is predicted. It owns the loss, the calibration, the decision and the output columns."""

from docstrata.targets.one_label import OneLabel

Target = OneLabel  # its methods are those that every target has
# By data.target.
TARGETS: dict[str, type[Target]] = {"label": OneLabel}
DEFAULT_TARGET = OneLabel()  # to train a network, which needs no names of labels
