"""Where each step reads and writes. dvc.yaml names the same paths."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from docstrata.config.keys import SECTION_TYPES
from docstrata.config.sections import Overrides, ParseSettings, Section, Settings
from docstrata.system.runtime import SHIPPED_WEIGHTS
from docstrata.system.storage import remove_scratch

SectionType = TypeVar("SectionType", bound=Section)


def find_parser_weights(name: str | None, home: Path) -> Path:
    """No name means the shipped fast parser, and `strong` the other, unless a file has that name."""
    if name is None:
        return SHIPPED_WEIGHTS
    path = home / Path(name).expanduser()
    return SHIPPED_WEIGHTS.with_stem(name) if name == "strong" and not path.is_file() else path


@dataclass(frozen=True)
class Workspace:
    root: Path
    home: Path  # where the user's relative paths start
    state: Path | None = None  # for the running step's finished shards and checkpoints
    vector_cache: Path | None = None  # where training keeps the encoder's vectors for the next run

    def __post_init__(self) -> None:
        for folder in (self.data, self.plots):
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics"

    @property
    def plots(self) -> Path:
        return self.metrics / "plots"

    @property
    def model(self) -> Path:
        return self.data / "model"

    @property
    def export(self) -> Path:
        """The folder in which `fetch` leaves the encoder's int8 export."""
        return self.data / "export"

    @property
    def mistakes(self) -> Path:
        """The page that quotes the test documents which the model got wrong."""
        return self.data / "mistakes.html"

    def table(self, name: str) -> Path:
        return self.data / f"{name}.parquet"

    def arrays(self, name: str) -> Path:
        return self.data / f"{name}.safetensors"

    def plan(self, step: str) -> Path:
        return self.data / "plan" / f"{step}.json"

    def decisions(self, step: str) -> Path:
        """What the budget made of the step's `auto` settings."""
        return self.data / "budget" / f"{step}.json"

    @property
    def language(self) -> Path:
        """The code of the texts' language, as `download` found it or was told it."""
        return self.data / "language.txt"

    @property
    def fetched(self) -> Path:
        return self.data / "fetched.json"

    def remove_scratch(self) -> None:
        """What a killed stage left half written."""
        remove_scratch(self.data)
        remove_scratch(self.metrics)

    def locate(self, path: str) -> Path:
        return Path(path) if path == "-" else self.home / Path(path).expanduser()

    def parser_weights(self, settings: ParseSettings) -> Path:
        return find_parser_weights(settings.weights, self.home)

    def read_plan(self, step: str) -> Settings:
        """Read the step's settings, as the budget settled them.

        It has only the sections in the step's plan, and there a key that the step is not declared to read
        has its default. So no step can depend on a setting that DVC does not track for it.
        """
        planned = self.planned(step)
        sections: dict[str, Any] = {}
        for name, kind in SECTION_TYPES.items():
            if name in planned:
                sections[name] = kind.model_validate(planned[name])
        return Settings.model_construct(**sections)

    def settings(self, step: str, kind: type[SectionType]) -> SectionType:
        """A section of the step's own plan, so that it cannot read a setting that DVC does not track."""
        return kind.model_validate(self.planned(step)[kind.__name__.removesuffix("Settings").lower()])

    def planned(self, step: str, with_decisions: bool = True) -> dict[str, Any]:
        planned = json.loads(self.plan(step).read_bytes())
        changes, unless_english = {}, planned.pop("unless_english", {})
        if (
            step != "download"
            and planned.get("tokenize", {}).get("language") == "auto"
            and self.language.exists()
        ):
            language = self.language.read_text(encoding="utf-8").strip()
            changes = {"tokenize.language": language} | ({} if language == "en" else unless_english)
        for key, value in (changes | (self.decided(step) if with_decisions else {})).items():
            section, name = key.split(".")
            planned.setdefault(section, {})[name] = value
        return planned

    def decided(self, step: str) -> Overrides:
        return json.loads(self.decisions(step).read_bytes()) if self.decisions(step).exists() else {}
