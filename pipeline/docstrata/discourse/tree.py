"""Hold binary RST trees, and convert them to dependencies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from docstrata.discourse.relations import NUCLEUS, ROOT, SATELLITE
from docstrata.system.schemas import TREES


class Node(NamedTuple):
    """A node joins two adjacent spans of EDUs, [start, middle) and [middle, end)."""

    start: int
    middle: int
    end: int
    nuclearity: str
    relation: str

    def shifted(self, by: int) -> "Node":
        """Return the same node with its EDUs renumbered by this much."""
        return Node(self.start + by, self.middle + by, self.end + by, self.nuclearity, self.relation)


@dataclass(frozen=True)
class Tree:
    """It holds a document's EDUs, by their first tokens, and one node fewer, with children first."""

    edu_starts: list[int]
    nodes: list[Node]


class Dependencies(NamedTuple):
    """They give each EDU's head (-1 for the root), and the relation and role of the span that it heads."""

    heads: list[int]
    relations: list[str]
    nuclearity: list[str]
    ranks: list[int]  # how many dependents the head took before this one


def to_dependencies(tree: Tree) -> Dependencies:
    """Give each span the head of its leftmost nucleus, on which its other child depends (Li et al., 2014)."""
    n_edus = len(tree.edu_starts)
    result = Dependencies([-1] * n_edus, [ROOT] * n_edus, [NUCLEUS] * n_edus, [0] * n_edus)
    head_from = list(range(n_edus))  # the head of the widest span so far that starts at each EDU
    n_dependents = [0] * n_edus
    for start, middle, _, nuclearity, relation in tree.nodes:
        if nuclearity == "SN":
            head = head_from[middle]
            dependent = head_from[start]
        else:
            head = head_from[start]
            dependent = head_from[middle]
        head_from[start] = head
        result.heads[dependent] = head
        result.relations[dependent] = relation
        result.nuclearity[dependent] = NUCLEUS if nuclearity == "NN" else SATELLITE
        result.ranks[dependent] = n_dependents[head]
        n_dependents[head] += 1
    return result


def tree_table(trees: Iterable[Tree]) -> pa.Table:
    """Return a row of TREES for each tree."""
    rows = [{"edu_starts": tree.edu_starts, **to_dependencies(tree)._asdict()} for tree in trees]
    return pa.Table.from_pylist(rows, schema=TREES)
