"""A target is what is predicted. It reads the label cells, and owns the loss, the decision and the scores."""

from docstrata.corpus.parts import Parts
from docstrata.targets.base import Target
from docstrata.targets.number import Number
from docstrata.targets.one_label import OneLabel
from docstrata.targets.several_labels import SeveralLabels

# The keys are the values of data.target.
TARGETS: dict[str, type[Target]] = {"label": OneLabel, "labels": SeveralLabels, "number": Number}
# This one is enough to train a network, which needs no names of labels.
DEFAULT_TARGET = OneLabel()


def target_of(parts: Parts) -> Target:
    """Build the target that a run's labels ask for, from its training and validation documents."""
    return TARGETS[parts.target].of(parts)
