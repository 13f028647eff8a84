"""Turn Li et al.'s dependencies into Yoshida et al.'s. They differ only where a span has several nuclei.

By Li's rule each further nucleus depends on the first, so a binary tree's list of n nuclei can be n deep.
By Yoshida's, which is that of Hirao et al. (2013), all of them depend on whatever the whole list does.
Li's form tells where the lists are and Yoshida's does not, so trees are parsed and read in Li's.
"""

import pyarrow as pa

from docstrata.discourse.relations import SAME_UNIT, SATELLITE
from docstrata.discourse.tree import Dependencies
from docstrata.system.schemas import TREES


def converted(dependencies: Dependencies, conversion: str) -> Dependencies:
    """Return the dependencies by the rule that `parse.conversion` names."""
    if conversion == "li":
        return dependencies
    return _lift_nuclei(dependencies)


def converted_table(trees: pa.Table, conversion: str) -> pa.Table:
    """Convert each row of TREES."""
    if conversion == "li":
        return trees
    rows = []
    for row in trees.to_pylist():
        unranked = [0] * len(row["heads"])
        dependencies = Dependencies(row["heads"], row["relations"], row["nuclearity"], unranked)
        rows.append(row | _lift_nuclei(dependencies)._asdict())
    return pa.Table.from_pylist(rows, schema=TREES)


def _lift_nuclei(dependencies: Dependencies) -> Dependencies:
    """Give each further nucleus the link of the nearest satellite that holds it.

    A nucleus that no satellite holds would be another root, so it hangs on the first by its own relation.
    """
    lifted = Dependencies._make(list(column) for column in dependencies)
    for edu, anchor in enumerate(_anchors(dependencies)):
        if dependencies.relations[edu] == SAME_UNIT:  # the rest of an interrupted clause stays with its start
            continue
        lifted.heads[edu] = dependencies.heads[anchor]
        lifted.ranks[edu] = dependencies.ranks[anchor]
        if dependencies.nuclearity[anchor] == SATELLITE:
            lifted.relations[edu] = dependencies.relations[anchor]
            lifted.nuclearity[edu] = SATELLITE
    return lifted


def _anchors(dependencies: Dependencies) -> list[int]:
    """Return the first EDU from each one upward that is a satellite, a child of the root, or the root."""
    heads = dependencies.heads
    anchors = []
    for edu, head in enumerate(heads):
        is_anchor = head < 0 or heads[head] < 0 or dependencies.nuclearity[edu] == SATELLITE
        anchors.append(edu if is_anchor else head)
    for _ in range(len(heads).bit_length()):  # each pass doubles the links that have been followed
        anchors = [anchors[anchor] for anchor in anchors]
    return anchors
