"""Write each step's own settings to its own file, so that it reruns only when those change."""

import logging
from typing import Any

from docstrata.config.baselines import RECIPES
from docstrata.config.data_sets import OWN_COPIES
from docstrata.config.resolve import flatten, ignored_keys, unless_english
from docstrata.config.sections import SHIPPED_COMPOSERS, SHIPPED_TARGETS, Settings
from docstrata.config.timing import seconds_file
from docstrata.config.workspace import Workspace
from docstrata.system.errors import UserError, require_gensim
from docstrata.system.storage import content_hash, remove, write_json
from docstrata.text.language_codes import require_language

# Whole sections, or single keys.
SECTIONS: dict[str, tuple[str, ...]] = {
    "download": ("data", "tokenize"),
    "split": ("split",),
    "tokenize": ("tokenize",),
    "parse": ("parse", "tokenize.language"),
    "vocab": ("vocab",),
    "embed": ("vocab", "embed", "model.subword_vectors"),
    "paragraphs": ("vocab", "embed.threads", "embed.seed", "model.paragraph_vector"),
    "transform": (
        *("vocab.punctuation", "parse.unlabelled", "model.units", "model.max_unit_tokens"),
        *("model.transformer", "model.tune_transformer", "tokenize.language"),
    ),
    "budget": (
        *(
            "split.test",
            "split.validation",
            "tokenize.language",
            "train.time",
            "model.recipe",
            "model.network",
        ),
        *(
            "model.fusion",
            "model.ngram_search",
            "model.encoder",
            "model.encoder_pieces",
            "model.tune_encoder",
        ),
    ),
    "ngrams": ("model.fusion", "model.ngram_search"),
    "baseline": ("baseline", "model.fusion", "model.ngram_search"),
    "train": ("data.name", "data.target", "tokenize", "parse", "vocab", "model", "train"),
    "evaluate": ("report", "data.path"),  # the report names the file
    "report": tuple(Settings.model_fields),
}

log = logging.getLogger(__name__)


def run(work: Workspace, settings: Settings, track_files: bool = True) -> None:
    """With `track_files`, a plan also changes when a file that its settings name is edited."""
    if settings.data.name == "file" and settings.data.path is None:
        raise UserError("data.name is file, but data.path is not set; set it to your table or folder")
    require_language(settings.tokenize.language)
    _require_registered(settings)
    if ignored := ignored_keys(settings):
        log.warning("these settings have no effect on %s: %s", settings.model.name, ", ".join(ignored))
    if settings.model.paragraph_vector:
        require_gensim()  # before the earlier steps take their minutes
    extra_text = settings.data.extra_text
    paths = {
        "data.path": settings.data.path,
        "data.extra_text": None if extra_text == "imdb" else extra_text,
        "parse.weights": settings.parse.weights and str(work.parser_weights(settings.parse).absolute()),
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
    if settings.model.recipe and RECIPES[settings.model.recipe].learner == "nbsvm":
        sections["train"] += ("baseline",)  # no other model should be trained again when those change
    if settings.model.network == "auto" or settings.train.time != "auto":  # the network's cost counts
        shaping = (key for key in values if key.startswith(("model.", "train.", "embed.", "parse.")))
        sections["budget"] += tuple(key for key in shaping if not key.endswith(".seed"))
    remove(seconds_file(work))
    for step, wanted in sections.items():
        planned: dict[str, dict[str, Any]] = {}
        for key, value in values.items():
            if key in wanted or key.split(".")[0] in wanted:
                planned.setdefault(key.split(".")[0], {})[key.split(".")[1]] = value
        own = {key: digest for key, digest in hashes.items() if key in wanted or key.split(".")[0] in wanted}
        changes = {key: value for key, value in unless_english(settings).items() if key in flatten(planned)}
        extras = {"sha256": own, "unless_english": changes}
        write_json(work.plan(step), planned | {name: extra for name, extra in extras.items() if extra})


def _require_registered(settings: Settings) -> None:
    """A misspelt name is refused now, not after the data stages. The registries take seconds to import."""
    model = settings.model
    if (
        model.composer not in SHIPPED_COMPOSERS
        or model.extra_members
        or settings.data.target not in SHIPPED_TARGETS
    ):
        from docstrata.stack.stack import require_registered

        require_registered(model, settings.data.target)
