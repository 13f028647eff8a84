"""Keep the code of a project's own class with its model, and notice when that code changes.

The stored code is compared and never run. Comments, docstrings and layout do not count.
"""

import ast
import inspect
import textwrap
from collections.abc import Set


def class_source(kind: type, entry: str, shipped: Set[str] = frozenset()) -> bytes:
    """Return the code of a class, of its `entry` in a registry, and of what they name in their file.

    The `shipped` names of that file are left out, since a release may rewrite them.
    """
    module = inspect.getsource(inspect.getmodule(kind) or kind)
    statements = ast.parse(module).body

    found = [statement for statement in statements if entry in _defined_names(statement)]
    if kind.__name__ not in shipped:
        found.insert(0, ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0])
    seen = {kind.__name__, *shipped}
    for statement in found:  # the list grows as helpers are found
        used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)} - seen
        seen.update(used)
        found.extend(other for other in statements if _defined_names(other) & used)
    return "\n\n\n".join(map(ast.unparse, found)).encode() + b"\n"


def has_changed(stored: bytes, current: bytes, shipped: Set[str] = frozenset()) -> bool:
    """Tell whether any statement of the stored code is missing from the current code.

    The current code may hold more, since some model folders hold only the class.
    """
    return not _statements(stored, shipped) <= _statements(current, shipped)


def _statements(source: bytes, shipped: Set[str]) -> set[str]:
    """Return the project's top-level statements, in a form that has no comments, docstrings or layout."""
    module = _WithoutDocstrings().visit(ast.parse(textwrap.dedent(source.decode())))
    return {ast.dump(node) for node in module.body if not _defined_names(node) & shipped}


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
