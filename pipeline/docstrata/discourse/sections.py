"""Cut a very long document into sections that are parsed apart, and join their trees again."""

from bisect import bisect_right
from collections.abc import Sequence

from docstrata.discourse.relations import JOINT
from docstrata.discourse.tree import Node, Tree

# Twice the length of the longest documents that the parser learnt from.
LONGEST_SECTION = 4096


def section_starts(n_tokens: int, *preferred: Sequence[int]) -> list[int]:
    """Each section's first token. A cut falls on the first kind of `preferred` place that is near enough."""
    starts = [0] if n_tokens else []
    while starts and (limit := starts[-1] + LONGEST_SECTION) < n_tokens:
        latest = (places[index - 1] for places in preferred if (index := bisect_right(places, limit)))
        starts.append(next((place for place in latest if place > limit - LONGEST_SECTION // 2), limit))
    return starts


def join_sections(trees: Sequence[Tree], starts: Sequence[int]) -> Tree:
    """One tree in which the sections are equal members of a list."""
    if len(trees) == 1:
        return trees[0]
    edu_starts: list[int] = []
    nodes: list[Node] = []
    for tree, first_token in zip(trees, starts, strict=True):
        shift = len(edu_starts)
        edu_starts += [first_token + start for start in tree.edu_starts]
        nodes += [node.shifted(shift) for node in tree.nodes]
        if shift:
            nodes.append(Node(0, shift, len(edu_starts), "NN", JOINT))
    return Tree(edu_starts, nodes)
