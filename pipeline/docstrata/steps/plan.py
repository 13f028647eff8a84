"""Write each step's own settings to its own file, so that it reruns only when those change."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from docstrata.config.baselines import RECIPES
from docstrata.config.data_sets import OWN_COPIES
from docstrata.config.resolve import flatten
from docstrata.config.sections import Settings
from docstrata.errors import UserError, require_gensim
from docstrata.storage import content_hash, write_json
from docstrata.workspace import Workspace

# Whole sections, or single keys.
SECTIONS: dict[str, tuple[str, ...]] = {
    "download": ("data", "tokenize"),
    "split": ("split",),
    "tokenize": ("tokenize",),
    "parse": ("parse",),
    "vocab": ("vocab",),
    "embed": ("vocab", "embed", "model.subword_vectors"),
    "paragraphs": ("vocab", "embed.threads", "embed.seed", "model.paragraph_vector"),
    "transform": (
        *("vocab.punctuation", "parse.unlabelled", "model.units", "model.max_unit_tokens"),
        *("model.transformer", "model.tune_transformer"),
    ),
    "ngrams": ("model.fusion",),
    "baseline": ("baseline",),
    "train": ("tokenize", "parse", "vocab", "model", "train"),
    "evaluate": ("report",),
    "report": tuple(Settings.model_fields),
}


def run(work: Workspace, settings: Settings, track_files: bool = True) -> None:
    """With `track_files`, a plan also changes when a file that its settings name is edited."""
    if settings.data.name == "file" and settings.data.path is None:
        raise UserError("data.name is file, but data.path is not set; set it to your table or folder")
    _require_language(settings.tokenize.language)
    if settings.model.paragraph_vector:
        require_gensim()  # before the earlier steps take their minutes
    extra_text = settings.data.extra_text
    paths = {
        "data.path": settings.data.path,
        "data.extra_text": None if extra_text == "imdb" else extra_text,
        "parse.weights": settings.parse.weights,
        "parse.path": settings.parse.path,
        "embed.path": settings.embed.path,
    }
    if (transformer := settings.model.transformer) and work.locate(transformer).is_dir():
        paths["model.transformer"] = transformer
    hashes = {}
    for key, path in paths.items():
        if path is None or (path == "-" and not track_files):
            continue
        if not work.locate(path).exists():
            raise UserError(f"{key}: there is no file or folder {work.locate(path)}; check the path")
        if track_files:
            hashes[key] = content_hash(work.locate(path))
    if settings.data.name in OWN_COPIES and settings.data.path is None:
        from docstrata.corpus.datasets.copies import find_copy

        hashes |= {f"data.{role}": content_hash(file) for role, file in find_copy(settings.data.name).items()}
    values = flatten(settings.model_dump())
    sections = dict(SECTIONS)
    if settings.model.name in RECIPES and RECIPES[settings.model.name].learner == "nbsvm":
        sections["train"] += ("baseline",)  # no other model should be trained again when those change
    for step, wanted in sections.items():
        planned: dict[str, dict[str, Any]] = {}
        for key, value in values.items():
            if key in wanted or key.split(".")[0] in wanted:
                planned.setdefault(key.split(".")[0], {})[key.split(".")[1]] = value
        own = {key: digest for key, digest in hashes.items() if key in wanted or key.split(".")[0] in wanted}
        write_json(work.plan(step), planned | ({"sha256": own} if own else {}))


def _require_language(language: str) -> None:
    """Look in spaCy's folder, since importing it takes seconds."""
    spacy = find_spec("spacy")
    assert spacy and spacy.origin
    known = sorted(path.parent.name for path in Path(spacy.origin).parent.glob("lang/*/__init__.py"))
    if language not in known:
        raise UserError(f"unknown tokenize.language {language!r}; choose among {', '.join(known)}")
