"""Numba keeps compiled kernels beside their source, so each queued experiment would compile them again."""

from pathlib import Path
from typing import Any

from numba.core.caching import InTreeCacheLocator

from docstrata.system.runtime import LIBRARY, project_root


class ProjectLocator(InTreeCacheLocator):
    """It keeps a copy's kernels with the real project's. Their names hold a hash of their code."""

    def __init__(self, function: Any, source: str) -> None:
        super().__init__(function, source)
        self.folder = Path(source).resolve().parent

    def get_cache_path(self) -> str:
        """Return the folder that Numba would choose for the real project's source."""
        if not self.folder.is_relative_to(LIBRARY):
            return super().get_cache_path()
        in_library = self.folder.relative_to(LIBRARY)
        return str(project_root() / "pipeline" / "docstrata" / in_library / "__pycache__")
