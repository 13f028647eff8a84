"""Read the bracketed .dis format of RST trees."""

import re
from typing import NamedTuple

from docstrata.discourse.relations import SAME_UNIT
from docstrata.discourse.tree import Node, Tree

# An EDU's text can hold brackets, so it is matched whole. Span headers are skipped: one in GUM is wrong.
_ITEM = re.compile(
    r"\( (?P<role>Root|Nucleus|Satellite) \((?:span|leaf)[ \d]+\)(?: \(rel2par (?P<relation>[^)]+)\))?"
    r"|\(text _!(?P<text>.*)_!\)"
    r"|\)"
)


class _Child(NamedTuple):
    start: int
    end: int
    is_nucleus: bool
    relation: str


def coarse_class(relation: str) -> str:
    """Return the class with which one of GUM's fine names begins."""
    if relation == SAME_UNIT:
        return relation
    return relation.partition("-")[0]


def read_tree(source: str) -> Tree:
    """Read a tree, with coarse relations. The words of an EDU's text are taken to be its tokens."""
    tree = Tree([], [])
    n_tokens = 0
    open_spans: list[tuple[re.Match[str], int]] = []
    children: list[list[_Child]] = [[]]
    for item in _ITEM.finditer(source):
        if item["role"]:
            open_spans.append((item, len(tree.edu_starts)))
            children.append([])
        elif item["text"] is not None:
            tree.edu_starts.append(n_tokens)
            n_tokens += len(item["text"].split(" "))
        else:
            header, start = open_spans.pop()
            tree.nodes.extend(_binarize(children.pop()))
            relation = coarse_class(header["relation"] or "")
            children[-1].append(_Child(start, len(tree.edu_starts), header["role"] == "Nucleus", relation))
    return tree


def _binarize(children: list[_Child]) -> list[Node]:
    """Attach each child in turn to the leftmost nucleus, which leaves every EDU's head as it was."""
    if len(children) < 2:
        return []
    head = next(index for index, child in enumerate(children) if child.is_nucleus)
    nodes = []
    for child in children[head + 1 :]:
        nuclearity = "NN" if child.is_nucleus else "NS"
        nodes.append(Node(children[head].start, child.start, child.end, nuclearity, child.relation))
    for child in reversed(children[:head]):
        nodes.append(Node(child.start, child.end, children[-1].end, "SN", child.relation))
    return nodes
