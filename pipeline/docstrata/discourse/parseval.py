"""Original Parseval (Morey et al., 2017) is micro-averaged F1 over the internal nodes of binary trees.

Trees are compared by where their EDUs start, so two trees over different EDUs can be compared.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from docstrata.discourse.tree import Tree

_LABEL_FIELDS = {
    "span": (),
    "nuclearity": ("nuclearity",),
    "relation": ("relation",),
    "full": ("nuclearity", "relation"),
}


def parseval(gold: Sequence[Tree], predicted: Sequence[Tree]) -> dict[str, float]:
    """Return the span, nuclearity, relation and full F1, in percent."""
    return {
        name: _micro_f1(gold, predicted, partial(_constituents, fields=fields))
        for name, fields in _LABEL_FIELDS.items()
    }


def segmentation_f1(gold: Sequence[Tree], predicted: Sequence[Tree]) -> float:
    """Return the F1 of EDU starts, in percent. A document's first is no decision, and does not count."""
    return _micro_f1(gold, predicted, lambda tree: set(tree.edu_starts[1:]))


def _constituents(tree: Tree, fields: tuple[str, ...]) -> set[Hashable]:
    edges = [*tree.edu_starts, None]
    constituents: set[Hashable] = set()
    for node in tree.nodes:
        labels = [getattr(node, field) for field in fields]
        constituents.add((edges[node.start], edges[node.end], *labels))
    return constituents


def _micro_f1(
    gold: Sequence[Tree], predicted: Sequence[Tree], items: Callable[[Tree], set[Hashable]]
) -> float:
    n_items = 0
    n_shared = 0
    for gold_tree, predicted_tree in zip(gold, predicted, strict=True):
        wanted = items(gold_tree)
        found = items(predicted_tree)
        n_items += len(wanted) + len(found)
        n_shared += len(wanted & found)
    if not n_items:
        return 100.0
    return 200 * n_shared / n_items
