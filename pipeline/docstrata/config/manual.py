"""Write params.yaml, and the tables of docs/settings.md, from the declarations.

Run `python -m docstrata.config.manual` in the repository's root.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docstrata.config.data_sets import DATA_SETS
from docstrata.config.declaring import Owner
from docstrata.config.keys import DECLARATIONS, NETWORK_KEYS, SECTION_TYPES, keys_owned_by
from docstrata.config.presets import MODELS, PAIRS
from docstrata.config.stored import FOR_NEW_MODELS

# The page's own text stands before the first of these lines and after the second.
FIRST_LINE = "<!-- Generated: python -m docstrata.config.manual -->\n"
LAST_LINE = "<!-- End -->\n"
HEADINGS = {
    "Data": (Owner.FILE, Owner.CORPUS),
    "The stack": (Owner.MODEL, Owner.STACK, Owner.NGRAMS, Owner.ENCODER),
    "The network's inputs": (Owner.PARSER, Owner.VOCABULARY, Owner.VECTORS),
    "The network": (Owner.NETWORK,),
    "Training options": (Owner.TRAINING,),
    "Baselines and report": (Owner.LINEAR, Owner.BASELINE, Owner.REPORT),
}
_PARAMS_HEADER = """\
# Every setting, with its meaning and its range. In each section the everyday keys come first.
# A blank or null leaves a key to the preset and the data set. metrics/settings.json records every value.
"""
_SCHEMAS = {name: section.model_json_schema()["properties"] for name, section in SECTION_TYPES.items()}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def params_text() -> str:
    """Return a params.yaml that overrides no preset."""
    everyday_first = sorted(DECLARATIONS, key=lambda key: not DECLARATIONS[key].everyday)
    lines: dict[str, list[str]] = {"data": [], "model": [], "train": []}
    for key in everyday_first:
        section, name = key.split(".")
        comment = _without_markdown(DECLARATIONS[key].meaning)
        if allowed := [*_ranges(key), *_choices(key)]:
            comment += f" [{', '.join(allowed)}]"
        line = f"  {name}:"
        # DVC writes null as a blank, so a null would make one `-S` change every such line.
        if (value := _written_value(key)) is not None:
            line += f" {_spelled(value)}"
        lines.setdefault(section, []).append(f"{line} # {comment}\n")
    sections = [f"{section}:\n{''.join(lines[section])}" for section in lines]
    return "\n".join([_PARAMS_HEADER, *sections])


def page_text(page: str) -> str:
    """Return the settings page with its tables written afresh."""
    everyday = [key for key, declaration in DECLARATIONS.items() if declaration.everyday]
    tables = [_table("Everyday settings", everyday)]
    for heading, owners in HEADINGS.items():
        tables.append(_table(heading, [key for key in keys_owned_by(*owners) if key not in everyday]))
    before = page[: page.index(FIRST_LINE)]
    after = page[page.index(LAST_LINE) :]
    return "\n".join([before + FIRST_LINE, *tables, after])


def _table(heading: str, keys: list[str]) -> str:
    lines = [f"## {heading}", "", "Key | Values | Meaning", "---|---|---"]
    for key in keys:
        lines.append(f"`{key}` | {_values(key)} | {DECLARATIONS[key].meaning}")
    return "\n".join(lines) + "\n"


def _values(key: str) -> str:
    """Give the default, then the other names that the key takes."""
    default = FOR_NEW_MODELS.get(key, DECLARATIONS[key].default)
    if default in (None, []):
        return "unset"
    others = [choice for choice in _choices(key) if choice != _spelled(default)]
    if isinstance(default, bool) and len(others) == 1:
        others = []
    return ", ".join(f"`{value}`" for value in [_spelled(default), *others])


def _written_value(key: str) -> Any:
    """Give the default, or None if writing it would override a preset or a key, or ask for a network."""
    presets = [FOR_NEW_MODELS, *MODELS.values(), *DATA_SETS.values(), *PAIRS.values()]
    default = DECLARATIONS[key].default
    is_implied = key == "model.columns"  # by data.features
    if key in NETWORK_KEYS or is_implied or any(key in preset for preset in presets) or default == []:
        return None
    return default


def _alternatives(key: str) -> list[dict[str, Any]]:
    """Give the JSON schema of each type that the key takes."""
    section, name = key.split(".")
    schema = _SCHEMAS[section][name]
    return schema.get("anyOf", [schema])


def _choices(key: str) -> Iterator[str]:
    for schema in _alternatives(key):
        if schema["type"] == "boolean":
            yield from ("true", "false")
        elif "const" in schema:
            yield _spelled(schema["const"])
        else:
            yield from map(_spelled, schema.get("enum", []))


def _ranges(key: str) -> Iterator[str]:
    for schema in _alternatives(key):
        number = schema.get("items", schema)
        bounds = [f"{sign} {number[name]}" for name, sign in _BOUNDS.items() if name in number]
        if bounds:
            yield " and ".join(bounds)


def _spelled(value: Any) -> str:
    """Spell a value as YAML does."""
    if isinstance(value, str):
        return value
    return json.dumps(value).removesuffix(".0")


def _without_markdown(meaning: str) -> str:
    return re.sub(r"\[(.*?)\]\(.*?\)", r"\1", meaning).replace("`", "")


def main() -> None:
    """Rewrite both files in the current folder."""
    page = Path("docs/settings.md")
    page.write_text(page_text(page.read_text(encoding="utf-8")), encoding="utf-8")
    Path("params.yaml").write_text(params_text(), encoding="utf-8")


if __name__ == "__main__":
    main()
