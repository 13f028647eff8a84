"""A workspace says where each step reads and writes. dvc.yaml names the same paths."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docstrata.config.keys import SECTION_TYPES
from docstrata.config.sections import Overrides, ParseSettings, Settings
from docstrata.system.runtime import SHIPPED_WEIGHTS
from docstrata.system.storage import read_json, remove_scratch


def find_parser_weights(name: str | None, home: Path) -> Path:
    """No name means the shipped fast parser, and `strong` the other, unless a file has that name."""
    if name is None:
        return SHIPPED_WEIGHTS
    path = home / Path(name).expanduser()
    if name == "strong" and not path.is_file():
        return SHIPPED_WEIGHTS.with_stem(name)
    return path


@dataclass(frozen=True)
class Workspace:
    """It names the files of one run, and reads the steps' plans."""

    root: Path
    home: Path  # where the user's relative paths start
    state: Path | None = None  # for the running step's finished shards and checkpoints
    vector_cache: Path | None = None  # where training keeps the encoder's vectors for the next run
    started: float = field(default_factory=time.time, compare=False)  # when the run's first step began

    def __post_init__(self) -> None:
        for folder in (self.data, self.plots):
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def data(self) -> Path:
        """This folder holds the steps' outputs, which stay out of git."""
        return self.root / "data"

    @property
    def metrics(self) -> Path:
        """This folder holds the scores and plots, which git tracks."""
        return self.root / "metrics"

    @property
    def plots(self) -> Path:
        """This folder holds the plots that dvc.yaml declares."""
        return self.metrics / "plots"

    @property
    def model(self) -> Path:
        """The `train` step writes the model folder here."""
        return self.data / "model"

    @property
    def export(self) -> Path:
        """The `fetch` step leaves the encoder's int8 export in this folder."""
        return self.data / "export"

    @property
    def mistakes(self) -> Path:
        """This page quotes the test documents which the model got wrong."""
        return self.data / "mistakes.html"

    def table(self, name: str) -> Path:
        """Name a step's Parquet file."""
        return self.data / f"{name}.parquet"

    def arrays(self, name: str) -> Path:
        """Name a step's safetensors file."""
        return self.data / f"{name}.safetensors"

    def plan(self, step: str) -> Path:
        """Name the file of the settings that a step reads."""
        return self.data / "plan" / f"{step}.json"

    def decisions(self, step: str) -> Path:
        """Name the file of what the budget made of the step's `auto` settings."""
        return self.data / "budget" / f"{step}.json"

    @property
    def language(self) -> Path:
        """This file holds the code of the texts' language, as `download` found it or was told it."""
        return self.data / "language.txt"

    @property
    def fetched(self) -> Path:
        """This file says which encoder `fetch` exported, or could not download."""
        return self.data / "fetched.json"

    def remove_scratch(self) -> None:
        """Remove what a killed stage left half written."""
        remove_scratch(self.data)
        remove_scratch(self.metrics)

    def locate(self, path: str) -> Path:
        """Find a path that the user gave. A dash stays, since it means standard input."""
        if path == "-":
            return Path(path)
        # A queued experiment reads what DVC tracks from its own copy, which is the version that it records.
        is_tracked = any((self.root / f"{part}.dvc").is_file() for part in (Path(path), *Path(path).parents))
        if is_tracked and (self.root / path).exists():
            return self.root / path
        return self.home / Path(path).expanduser()

    def parser_weights(self, settings: ParseSettings) -> Path:
        """Find the file that `parse.weights` means."""
        return find_parser_weights(settings.weights, self.home)

    def read_plan(self, step: str) -> Settings:
        """Read the step's settings, with the budget's decisions.

        It has only the sections in the step's plan, and there a key that the step is not declared to read
        has its default. So no step can depend on a setting that DVC does not track for it.
        """
        planned = self.planned(step)
        sections: dict[str, Any] = {}
        for name, kind in SECTION_TYPES.items():
            if name in planned:
                sections[name] = kind.model_validate(planned[name])
        return Settings.model_construct(**sections)

    def planned(self, step: str, with_decisions: bool = True) -> dict[str, Any]:
        """Read the step's plan as plain values, with the language that `download` found for `auto`."""
        planned = read_json(self.plan(step))
        unless_english = planned.pop("unless_english", {})
        changes: Overrides = {}
        finds_language = planned.get("tokenize", {}).get("language") == "auto"
        if finds_language and step != "download" and self.language.exists():
            language = self.language.read_text(encoding="utf-8").strip()
            changes["tokenize.language"] = language
            if language != "en":
                changes |= unless_english
        if with_decisions:
            changes |= self.decided(step)
        for key, value in changes.items():
            section, name = key.split(".")
            planned.setdefault(section, {})[name] = value
        return planned

    def decided(self, step: str) -> Overrides:
        """Read the budget's decisions for a step. There are none before the budget has run."""
        if not self.decisions(step).exists():
            return {}
        return read_json(self.decisions(step))
