"""The cells that params.yaml declares, and the files that hold their results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from ruamel.yaml import YAML, YAMLError

from docstrata.system.errors import UserError
from docstrata.system.storage import read_json
from studies.declaration import STUDIES

FOLDER = STUDIES / "suite"
PARAMS = FOLDER / "params.yaml"

Rows = PositiveInt | Literal["all"]


@dataclass(frozen=True)
class Cell:
    """A cell is one system's run on one draw of a corpus's rows."""

    corpus: str
    rows: Rows
    system: str
    draw: int  # from 0; it seeds the choice of rows, and the peers
    settings: dict[str, Any]
    test_sample: int | None  # None for the whole test set
    requirements: str | None
    metric: str = "accuracy"
    is_further: bool = False  # of another target or language, and so in no mean over corpora

    @property
    def words(self) -> list[str]:
        """Return the arguments of the command that runs it."""
        return [self.corpus, str(self.rows), self.system, str(self.draw)]

    @property
    def result_file(self) -> Path:
        """Return the path of its result, from the project's root."""
        return FOLDER / "results" / f"{'-'.join(self.words)}.json"

    def declared(self) -> dict[str, Any]:
        """Return what its result must record of params.yaml in order to count."""
        return {"settings": self.settings, "test_sample": self.test_sample}

    def result(self) -> dict[str, Any] | None:
        """Read its result, or return None if it was not run as it is declared."""
        if not self.result_file.exists():
            return None
        try:
            result = read_json(self.result_file)
            return result if result["declared"] == self.declared() else None
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{self.result_file} is damaged; restore it from git, or delete it") from None


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Size(_Strict):
    draws: PositiveInt
    settings: dict[str, Any] = {}


class _System(_Strict):
    sizes: dict[Rows, _Size]
    settings: dict[str, Any] = {}
    requirements: str | None = None  # a file beside params.yaml, for an environment of its own


class _Further(_Strict):
    metric: Literal["accuracy", "micro_f1", "pearson"] = "accuracy"
    without: list[PositiveInt | str] = []  # sizes and systems


class _Suite(_Strict):
    corpora: list[str]
    further_corpora: dict[str, _Further] = {}
    test_sample: PositiveInt
    test_sample_for_all: PositiveInt | None = None
    systems: dict[str, _System]


def _read_suite() -> _Suite:
    try:
        return _Suite.model_validate(YAML(typ="safe", pure=True).load(PARAMS))
    except FileNotFoundError:
        raise UserError(f"there is no {PARAMS}; run this from the project's root") from None
    except YAMLError as error:
        raise UserError(f"{PARAMS} is not valid YAML: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{PARAMS}: correct {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None


def read_cells() -> list[Cell]:
    """List every cell that params.yaml declares, by system, size, corpus and draw."""
    suite = _read_suite()
    corpora = dict.fromkeys(suite.corpora, _Further()) | suite.further_corpora
    return [
        Cell(
            corpus,
            rows,
            name,
            draw,
            settings=system.settings | size.settings,
            test_sample=suite.test_sample_for_all if rows == "all" else suite.test_sample,
            requirements=system.requirements,
            metric=about.metric,
            is_further=corpus in suite.further_corpora,
        )
        for name, system in suite.systems.items()
        for rows, size in system.sizes.items()
        for corpus, about in corpora.items()
        if not {name, rows} & set(about.without)
        for draw in range(size.draws)
    ]
