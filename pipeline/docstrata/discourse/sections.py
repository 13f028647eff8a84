"""Cut a very long document into sections that are parsed apart, and join their trees again."""

from bisect import bisect_right
from collections.abc import Sequence

from docstrata.discourse.relations import JOINT
from docstrata.discourse.tree import Node, Tree

# Twice the length of the longest documents that the parser learnt from.
LONGEST_SECTION = 4096


def section_starts(n_tokens: int, *preferred: Sequence[int]) -> list[int]:
    """Return each section's first token. `preferred` lists the tokens to cut at, best kind first."""
    if not n_tokens:
        return []
    starts = [0]
    while starts[-1] + LONGEST_SECTION < n_tokens:
        starts.append(_cut_before(starts[-1] + LONGEST_SECTION, preferred))
    return starts


def _cut_before(limit: int, preferred: Sequence[Sequence[int]]) -> int:
    """Return the last cut of the first kind that leaves over half a section, or else the limit itself."""
    for cuts in preferred:
        n_within = bisect_right(cuts, limit)
        if n_within and cuts[n_within - 1] > limit - LONGEST_SECTION // 2:
            return int(cuts[n_within - 1])
    return limit


def join_sections(trees: Sequence[Tree], starts: Sequence[int]) -> Tree:
    """Return one tree in which the sections are equal members of a list."""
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
