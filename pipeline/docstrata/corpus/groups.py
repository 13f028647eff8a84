"""Find the column that says who wrote each text, or whom or what it is about.

Rows of one author or thread resemble each other. If they stood on both sides of a split, a model would be
rewarded for recognising them.
"""

import re
from collections.abc import Mapping

import numpy as np

NO_GROUP = "none"  # the value of --group that declines
POSSIBLE_GROUPS = "possible_groups"  # a column of a batch, with the cells of all columns that name a source

# A column names a source if it has one of the first words, and otherwise only the second.
_SOURCES = """
    account applicant author buyer caller candidate chat client commenter conversation customer cust debate
    dialog dialogue employee guest interview interviewee member participant patient person poster requester
    requestor reporter respondent reviewer sender speaker student submitter thread user writer
    email from fullname handle mrn screenname
""".split()  # noqa: SIM905
_QUALIFIERS = """
    address code display email full hash id identifier key login mail name no nr num number ref screen
    uid uuid
""".split()  # noqa: SIM905
_SOURCE_NAME = re.compile(f"(?:{'|'.join(_SOURCES)})(?:{'|'.join(_QUALIFIERS)})*")
_NOBODY = "- anon anonymous [deleted] deleted guest n/a na none null unknown".split()  # noqa: SIM905

FEWEST_GROUPS = 10
LARGEST_SHARE = 0.5  # of the rows, in one group
# A class needs groups to learn from and to be tested on, and only so many rows may be in one that lacks them.
FEWEST_GROUPS_IN_CLASS = 3
MOST_IN_NARROW_CLASSES = 0.2


def names_a_source(column: str) -> bool:
    """Tell whether a name such as `customer_id`, `Author` or `user.name` is of a person or a thread."""
    parts = re.sub(r"[^a-z.]", "", column.lower()).split(".")
    return any(_SOURCE_NAME.fullmatch("".join(parts[start:])) for start in range(len(parts)))


def group_name(cell: str | None) -> str | None:
    """Return the source that a cell names, or None for a blank or a placeholder."""
    name = (cell or "").strip().casefold()
    return None if not name or name in _NOBODY else name


def choose_group(columns: Mapping[str, np.ndarray], classes: np.ndarray | None) -> str | None:
    """Return the coarsest column that repeats and leaves enough groups for a split, if there is one.

    A column has a number for each labelled document, or -1. `classes` is None unless each has one class.
    """
    counts = {}
    for name, groups in columns.items():
        # A document with no source is a group of its own.
        groups = np.where(groups < 0, -1 - np.arange(len(groups)), groups)
        _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        if len(sizes) < FEWEST_GROUPS or not 1 < sizes.max() <= LARGEST_SHARE * len(groups):
            continue
        if classes is None or _share_in_narrow_classes(groups, classes) <= MOST_IN_NARROW_CLASSES:
            counts[name] = len(sizes)
    return min(counts, key=counts.__getitem__, default=None)


def _share_in_narrow_classes(groups: np.ndarray, classes: np.ndarray) -> float:
    groups_in_class = np.bincount(np.unique([classes, groups], axis=1)[0])
    return float(np.mean(groups_in_class[classes] < FEWEST_GROUPS_IN_CLASS))
