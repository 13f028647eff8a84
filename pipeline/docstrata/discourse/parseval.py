"""Original Parseval (Morey et al., 2017): micro-averaged F1 over the internal nodes of binary trees.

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
    """Span, nuclearity, relation and full F1, in percent."""
    return {
        name: _micro_f1(gold, predicted, partial(_constituents, fields=fields))
        for name, fields in _LABEL_FIELDS.items()
    }


def segmentation_f1(gold: Sequence[Tree], predicted: Sequence[Tree]) -> float:
    """F1 of EDU starts, in percent. A document's first is no decision, and does not count."""
    return _micro_f1(gold, predicted, lambda tree: set(tree.edu_starts[1:]))


def _constituents(tree: Tree, fields: tuple[str, ...]) -> set[Hashable]:
    edges = [*tree.edu_starts, None]
    return {
        (edges[node.start], edges[node.end], *(getattr(node, field) for field in fields))
        for node in tree.nodes
    }


def _micro_f1(
    gold: Sequence[Tree], predicted: Sequence[Tree], items: Callable[[Tree], set[Hashable]]
) -> float:
    pairs = [(items(wanted), items(found)) for wanted, found in zip(gold, predicted, strict=True)]
    total = sum(len(wanted) + len(found) for wanted, found in pairs)
    return 200 * sum(len(wanted & found) for wanted, found in pairs) / total if total else 100.0
