"""A target is what is predicted. It reads the label cells, and owns the loss, the decision and the scores."""

from docstrata.corpus.parts import Parts
from docstrata.targets.base import Target
from docstrata.targets.number import Number
from docstrata.targets.one_label import OneLabel
from docstrata.targets.several_labels import SeveralLabels

# By data.target.
TARGETS: dict[str, type[Target]] = {"label": OneLabel, "labels": SeveralLabels, "number": Number}
DEFAULT_TARGET = OneLabel()  # to train a network, which needs no names of labels


def target_of(parts: Parts) -> Target:
    return TARGETS[parts.target].of(parts)
