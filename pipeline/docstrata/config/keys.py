"""The declarations in `sections` are gathered into one table, by dotted key."""

from dataclasses import dataclass
from typing import Any, get_type_hints

from docstrata.config.declaring import Owner
from docstrata.config.sections import Section, Settings

SECTION_TYPES: dict[str, type[Section]] = {
    name: get_type_hints(Settings)[name] for name in Settings.model_fields
}


@dataclass(frozen=True)
class Declaration:
    """A declaration holds what `setting` was told of one key."""

    default: Any
    owner: Owner
    meaning: str
    read_by: frozenset[str]  # the steps in whose plans it always stands
    everyday: bool
    linear_refuses: bool


def declarations_of(name: str, section: type[Section]) -> dict[str, Declaration]:
    """Read the declarations of the section of that name. A field without one is an error."""
    declarations = {}
    for field_name, field in section.model_fields.items():
        key = f"{name}.{field_name}"
        declared: Any = field.json_schema_extra
        if not declared or not field.description:
            raise TypeError(f"{key} has no owner or no meaning; declare it with `setting`")
        declarations[key] = Declaration(
            default=field.default,
            owner=Owner(declared["owner"]),
            meaning=field.description,
            # The `report` step logs every setting.
            read_by=frozenset([*section.read_by, *declared["also_read_by"], "report"]),
            everyday=declared["everyday"],
            linear_refuses=declared["linear_refuses"],
        )
    return declarations


DECLARATIONS = {
    key: declaration
    for name, section in SECTION_TYPES.items()
    for key, declaration in declarations_of(name, section).items()
}


def keys_owned_by(*owners: Owner) -> list[str]:
    """List the keys of these owners, in the order of their declarations."""
    return [key for key, declaration in DECLARATIONS.items() if declaration.owner in owners]


def keys_read_by(step: str) -> list[str]:
    """List the keys that always stand in a step's plan."""
    return [key for key, declaration in DECLARATIONS.items() if step in declaration.read_by]


def value_of(settings: Settings, key: str) -> Any:
    """Look a setting up by its dotted key."""
    section, name = key.split(".")
    return getattr(getattr(settings, section), name)


# Of a stack's members only the network reads these, so to set one is to ask for a network.
NETWORK_KEYS = keys_owned_by(Owner.PARSER, Owner.VOCABULARY, Owner.VECTORS, Owner.NETWORK, Owner.TRAINING)
IGNORED_BY_LINEAR = keys_owned_by(Owner.STACK, Owner.NGRAMS, Owner.ENCODER, Owner.NETWORK, Owner.TRAINING)
