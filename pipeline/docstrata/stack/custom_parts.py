"""A model keeps the code of a project's own members and target, and is refused once that code changes."""

from collections.abc import Mapping
from contextlib import suppress

from docstrata.config.sections import SHIPPED_TARGETS
from docstrata.members.custom_code import class_source, has_changed
from docstrata.members.registry import SHIPPED_MEMBERS, member_type
from docstrata.stack.description import Description
from docstrata.system.errors import UserError
from docstrata.targets import TARGETS

_REGISTRIES = {"MEMBERS", "TARGETS"}


def custom_sources(description: Description) -> dict[str, bytes]:
    """Return the code of each part that does not ship, by the name of its file in the model folder."""
    kinds: dict[str, type] = {}
    for number, name in enumerate(description.model.extra_members, 1):
        if name not in SHIPPED_MEMBERS:
            kinds[f"member_{number}.txt"] = member_type(name)
    if description.target not in SHIPPED_TARGETS:
        kinds["target.txt"] = TARGETS[description.target]
    sources = {}
    for file, kind in kinds.items():
        with suppress(OSError, TypeError):  # a class from a prompt has no source
            sources[file] = class_source(kind, "", _REGISTRIES)
    return sources


def require_unchanged(description: Description, files: Mapping[str, bytes]) -> None:
    """Refuse a model whose stored code differs from that which would now run."""
    for file, source in custom_sources(description).items():
        if file in files and has_changed(files[file], source):
            raise UserError(
                f"the code that {file} in the model folder holds has changed since this model was trained; "
                "restore it, or train the model again"
            )
