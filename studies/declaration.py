"""The cells that the studies' params.yaml files declare, and the files that hold their results."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError
from ruamel.yaml import YAML, YAMLError

from docstrata.system.errors import UserError
from docstrata.system.storage import read_json

# Relative to the project's root, so that no output names a machine's folders.
STUDIES = Path("studies")
OUTPUT = STUDIES / "output"
# Data that is a user's file to docstrata, but has a name in the tables.
FILES = {"yelp-restaurants": "$DOCSTRATA_DATA/yelp_restaurants_2014.jsonl.gz"}


class Cell(BaseModel):
    """An entry under `cells` in a study's params.yaml. It names another as CELL or STUDY/CELL.

    Its model, data set and settings are checked only when it runs. Its result file holds its scores, a bit
    for each document and seed, the hardware and the command. The `seconds` there are those of every step
    that it needs, cached or not, without a parser's training.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^[\w-]+/[\w-]+$")  # STUDY/CELL
    dataset: str  # data.name
    model: str  # model.name
    settings: dict[str, Any] = {}  # as for -S; $NAME is an environment variable
    folds: int | None = Field(default=None, ge=2)  # this and the next two are as for `docstrata repeat`
    seeds: PositiveInt = 1
    validation: bool = False  # if so, it is no row of results.csv
    vectors_from: str | None = None  # the cell whose word vectors it takes, which runs only up to `embed`
    parser_fraction: float | None = Field(default=None, gt=0, le=1)  # of the parser's training data
    # These change how a result is shown, not the result.
    variant: str = ""  # what sets it apart from the preset
    published: float | None = None  # the paper's figure, in percent
    against: str | None = None  # the cell that it is tested against
    table: str | list[str] | None = None  # that shows it; by default the study's name, and [] for none

    @property
    def study(self) -> str:
        return self.name.split("/")[0]

    @property
    def tables(self) -> list[str]:
        return self.table if isinstance(self.table, list) else [self.table or self.study]

    @property
    def result_file(self) -> Path:
        return STUDIES / self.study / "results" / f"{Path(self.name).name}.json"

    @property
    def parser_weights(self) -> Path:
        return OUTPUT / "parsers" / f"{self.parser_fraction}.safetensors"

    def chosen(self) -> dict[str, Any]:
        """Its settings, with environment variables as they are written."""
        chosen: dict[str, Any] = {"data.name": self.dataset, "model.name": self.model}
        if self.dataset in FILES:
            chosen |= {"data.name": "file", "data.path": FILES[self.dataset]}
        if self.vectors_from:
            chosen["embed.path"] = vectors_file(self.vectors_from).as_posix()
        if self.parser_fraction:
            chosen["parse.weights"] = self.parser_weights.as_posix()
        return chosen | self.settings

    def expanded(self) -> dict[str, Any]:
        chosen = self.chosen()
        for key, value in chosen.items():
            if isinstance(value, str):
                if unset := [name for name in re.findall(r"\$(\w+)", value) if not os.environ.get(name)]:
                    raise UserError(f"{self.name} reads {value}; set the environment variable {unset[0]}")
                chosen[key] = os.path.expandvars(value)
        return chosen

    def command(self) -> str:
        """A shell line that repeats it from the project's root."""
        words = ["docstrata", "repeat", "--out", (OUTPUT / self.name).as_posix()]
        for key, value in self.chosen().items():
            plain = isinstance(value, str) and YAML(typ="safe", pure=True).load(f"{value} ") == value
            pair = f"{key}={value if plain else json.dumps(value)}"
            words += ["-S", json.dumps(pair) if "$" in pair else shlex.quote(pair)]
        words += ["--folds", str(self.folds)] * bool(self.folds)
        words += ["--seeds", str(self.seeds)] * (self.seeds > 1) + ["--validation"] * self.validation
        before = []
        if self.vectors_from:
            before.append(f"python -m studies.cell {self.vectors_from.replace('/', ' ')} --vectors")
        if self.parser_fraction:
            before.append(
                f"python -m studies.parser.train {self.parser_weights.as_posix()} {self.parser_fraction}"
            )
        return " && ".join([*before, " ".join(words)])


def vectors_file(name: str) -> Path:
    return OUTPUT / name / "vectors.parquet"


def read_cells() -> dict[str, Cell]:
    """By STUDY/CELL. Within a study, a cell can name another by CELL alone."""
    cells = {}
    for file in sorted(STUDIES.glob("*/params.yaml")):
        study = file.parent.name
        try:
            listed = YAML(typ="safe", pure=True).load(file).get("cells") or {}
        except YAMLError as error:
            raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
        for key, fields in listed.items():
            others = {
                field: f"{study}/{other}"
                for field in ("against", "vectors_from")
                if (other := fields.get(field)) and "/" not in other
            }
            try:
                cells[f"{study}/{key}"] = Cell(name=f"{study}/{key}", **fields | others)
            except ValidationError as error:
                problem = error.errors()[0]
                raise UserError(f"{file}: correct {problem['loc'][0]} of {key}: {problem['msg']}") from None
    if not cells:
        raise UserError(f"no cells are declared under {STUDIES}/; run this from the project's root")
    for cell in cells.values():
        for other in filter(None, (cell.against, cell.vectors_from)):
            if other not in cells:
                raise UserError(f"{cell.name} names {other}, which is not declared; correct the name")
        if cell.vectors_from and cells[cell.vectors_from].vectors_from:
            raise UserError(f"{cell.name} takes borrowed vectors; name the cell that trains them")
    return cells


def declared(cell: Cell, cells: Mapping[str, Cell]) -> dict[str, Any]:
    """All that the cell's result depends on in params.yaml."""
    shown = {"name", "variant", "published", "against", "table"}
    fields = cell.model_dump(exclude=shown, exclude_defaults=True)
    if cell.vectors_from:
        # Word vectors depend on neither the trees nor the training.
        source, later = cells[cell.vectors_from], ("parse.", "train.")
        early = {key: value for key, value in source.chosen().items() if not key.startswith(later)}
        fields["vectors_from"] = early | {"folds": source.folds}
    return fields


def read_result(cell: Cell, cells: Mapping[str, Cell]) -> dict[str, Any] | None:
    """None if the cell was not run as it is now declared."""
    if not cell.result_file.exists():
        return None
    try:
        result = read_json(cell.result_file)
        return result if result["declared"] == declared(cell, cells) else None
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{cell.result_file} is damaged; restore it from git, or run the cell again"
        ) from None
