"""Read the cells that the studies' params.yaml files declare, and the files that hold their results."""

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
    """A cell is an entry under `cells` in a study's params.yaml. It names another as [STUDY/]CELL.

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
        """This is the name of the folder whose params.yaml declares the cell."""
        return self.name.split("/")[0]

    @property
    def tables(self) -> list[str]:
        """The tables of these names show the cell."""
        if isinstance(self.table, list):
            return self.table
        return [self.table or self.study]

    @property
    def result_file(self) -> Path:
        """The result is committed in this file."""
        return STUDIES / self.study / "results" / f"{Path(self.name).name}.json"

    @property
    def parser_weights(self) -> Path:
        """Cells with the same `parser_fraction` share the parser in this file."""
        return OUTPUT / "parsers" / f"{self.parser_fraction}.safetensors"

    def chosen(self) -> dict[str, Any]:
        """Return the cell's settings, with environment variables as they are written."""
        chosen: dict[str, Any] = {"data.name": self.dataset, "model.name": self.model}
        if self.dataset in FILES:
            chosen |= {"data.name": "file", "data.path": FILES[self.dataset]}
        if self.vectors_from:
            chosen["embed.path"] = vectors_file(self.vectors_from).as_posix()
        if self.parser_fraction:
            chosen["parse.weights"] = self.parser_weights.as_posix()
        return chosen | self.settings

    def expanded(self) -> dict[str, Any]:
        """Return the cell's settings, with each environment variable replaced by its value."""
        chosen = self.chosen()
        for key, value in chosen.items():
            if not isinstance(value, str):
                continue
            for name in re.findall(r"\$(\w+)", value):
                if not os.environ.get(name):
                    raise UserError(f"{self.name} reads {value}; set the environment variable {name}")
            chosen[key] = os.path.expandvars(value)
        return chosen

    def command(self) -> str:
        """Write the shell line that repeats the cell from the project's root."""
        commands = []
        if self.vectors_from:
            commands.append(f"python -m studies.cell {self.vectors_from.replace('/', ' ')} --vectors")
        if self.parser_fraction:
            commands.append(
                f"python -m studies.parser.train {self.parser_weights.as_posix()} {self.parser_fraction}"
            )

        words = ["docstrata", "repeat", "--out", (OUTPUT / self.name).as_posix()]
        for key, value in self.chosen().items():
            words += ["-S", _quoted_assignment(key, value)]
        if self.folds:
            words += ["--folds", str(self.folds)]
        if self.seeds > 1:
            words += ["--seeds", str(self.seeds)]
        if self.validation:
            words.append("--validation")
        commands.append(" ".join(words))
        return " && ".join(commands)


def vectors_file(name: str) -> Path:
    """Return where the cell of this name leaves its word vectors for other cells."""
    return OUTPUT / name / "vectors.parquet"


def read_cells() -> dict[str, Cell]:
    """Return every study's cells by STUDY/CELL, and check that those they name exist."""
    cells = {}
    for file in sorted(STUDIES.glob("*/params.yaml")):
        for cell in _read_study(file):
            cells[cell.name] = cell
    if not cells:
        raise UserError(f"no cells are declared under {STUDIES}/; run this from the project's root")
    for cell in cells.values():
        for other in (cell.against, cell.vectors_from):
            if other and other not in cells:
                raise UserError(f"{cell.name} names {other}, which is not declared; correct the name")
        if cell.vectors_from and cells[cell.vectors_from].vectors_from:
            raise UserError(f"{cell.name} takes borrowed vectors; name the cell that trains them")
    return cells


def declared(cell: Cell, cells: Mapping[str, Cell]) -> dict[str, Any]:
    """Return all in params.yaml that the cell's result depends on."""
    shown = {"name", "variant", "published", "against", "table"}
    fields = cell.model_dump(exclude=shown, exclude_defaults=True)
    if cell.vectors_from:
        # Word vectors depend on neither the trees nor the training.
        source = cells[cell.vectors_from]
        later = ("parse.", "train.")
        early = {key: value for key, value in source.chosen().items() if not key.startswith(later)}
        fields["vectors_from"] = early | {"folds": source.folds}
    return fields


def read_result(cell: Cell, cells: Mapping[str, Cell]) -> dict[str, Any] | None:
    """Return the cell's result, or None if it was not run as it is declared."""
    if not cell.result_file.exists():
        return None
    try:
        result = read_json(cell.result_file)
        if result["declared"] != declared(cell, cells):
            return None
        return result
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{cell.result_file} is damaged; restore it from git, or run the cell again"
        ) from None


def _read_study(file: Path) -> list[Cell]:
    study = file.parent.name
    try:
        listed = YAML(typ="safe", pure=True).load(file).get("cells") or {}
    except YAMLError as error:
        raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    cells = []
    for key, written in listed.items():
        fields = dict(written)
        # Within a study, a cell can name another without the study's name.
        for field in ("against", "vectors_from"):
            other = fields.get(field)
            if other and "/" not in other:
                fields[field] = f"{study}/{other}"
        try:
            cells.append(Cell(name=f"{study}/{key}", **fields))
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"{file}: correct {problem['loc'][0]} of {key}: {problem['msg']}") from None
    return cells


def _quoted_assignment(key: str, value: Any) -> str:
    """Write KEY=VALUE so that it survives the shell, and then the YAML parser of -S."""
    if isinstance(value, str) and YAML(typ="safe", pure=True).load(f"{value} ") == value:
        assignment = f"{key}={value}"
    else:
        assignment = f"{key}={json.dumps(value)}"
    if "$" in assignment:
        return json.dumps(assignment)  # in double quotes, the shell still expands the variable
    return shlex.quote(assignment)
