"""Keep the code of a project's composer with its model, and notice when that code changes.

The stored code is compared and never run. Comments, docstrings and layout do not count.
"""

import ast
import inspect
import textwrap

from docstrata.config.sections import SHIPPED_COMPOSERS
from docstrata.members.network.layers.network import Network

# What layers/composers.py defines as it ships. A release may rewrite these, so they are not compared.
SHIPPED_DEFINITIONS = {
    "ATTENTION_REACH",
    "COMPOSERS",
    "Composed",
    "GuidedComposer",
    "MeanComposer",
    "RootComposer",
    "SelfAttentionComposer",
    "SequenceComposer",
    "TreeComposer",
    "_at_roots",
    "_attend_nearby",
    "_sequence",
    "_tree",
}


def composer_source(network: Network) -> bytes | None:
    """Return the code of a project's composer, or None for a composer that ships.

    That code is the class, its entry in COMPOSERS, and whatever they name at the top level of their file.
    """
    name = network.settings.composer
    if name in SHIPPED_COMPOSERS:
        return None
    kind = type(network.composer)
    module = inspect.getsource(inspect.getmodule(kind) or kind)
    statements = ast.parse(module).body

    found = [statement for statement in statements if f"COMPOSERS[{name!r}]" in _defined_names(statement)]
    if kind.__name__ not in SHIPPED_DEFINITIONS:
        found.insert(0, ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0])
    seen = {kind.__name__, *SHIPPED_DEFINITIONS}
    for statement in found:  # the list grows as helpers are found
        used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)} - seen
        seen.update(used)
        found.extend(other for other in statements if _defined_names(other) & used)
    return "\n\n\n".join(map(ast.unparse, found)).encode() + b"\n"


def has_changed(stored: bytes, current: bytes) -> bool:
    """Tell whether any statement of the stored code is missing from the current code.

    The current code may hold more, since some model folders hold only the class.
    """
    return not _statements(stored) <= _statements(current)


def _statements(source: bytes) -> set[str]:
    """Return the project's top-level statements, in a form that has no comments, docstrings or layout."""
    module = _WithoutDocstrings().visit(ast.parse(textwrap.dedent(source.decode())))
    return {ast.dump(node) for node in module.body if not _defined_names(node) & SHIPPED_DEFINITIONS}


def _defined_names(statement: ast.stmt) -> set[str]:
    """Return what a statement defines or assigns to, such as `Pooler` or `COMPOSERS['max']`."""
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    if isinstance(statement, ast.AnnAssign | ast.AugAssign):
        return {ast.unparse(statement.target)}
    names: set[str] = set()
    if isinstance(statement, ast.Assign):
        for target in statement.targets:
            names.update(map(ast.unparse, getattr(target, "elts", [target])))  # a tuple has several
    return names


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        if isinstance(node.value, ast.Constant):
            return None
        return node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None  # a docstring can take its place
