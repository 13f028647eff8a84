"""What every stage starts with."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docstrata.console import command_line
from docstrata.runtime import project_root
from docstrata.workspace import Workspace


@contextmanager
def stage() -> Iterator[Workspace]:
    with command_line():
        yield Workspace(root=Path.cwd(), home=project_root())
