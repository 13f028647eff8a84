"""From params.yaml, or key=value pairs, to validated settings with the presets applied."""

import logging
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from docstrata.config.baselines import RECIPES
from docstrata.config.data_sets import OWN_COPIES
from docstrata.config.presets import DATA_SETS, MODELS, PAIRS, WITHOUT_NETWORK, WITHOUT_TREES, Overrides
from docstrata.config.sections import SHIPPED_COMPOSERS, DataSettings, ModelSettings, Settings
from docstrata.system.errors import UserError

KEYS = [
    f"{section}.{key}"
    for section, field in Settings.model_fields.items()
    for key in field.annotation.model_fields  # type: ignore[union-attr]
]
FILE_KEYS = [f"data.{key}" for key in ("path", "text", "label", "id", "split", "group", "sheet", "encoding")]

# Those that learn from words or characters, and so need no download.
NETWORKS = [name for name, preset in MODELS.items() if not {"model.recipe", "model.transformer"} & {*preset}]

TRANSFORMER_LR = 2e-5
_NEED_A_CELL = {*SHIPPED_COMPOSERS} - {"gated", "mean", "self-attention"}
_LINEAR_KEYS = (
    "model.recipe",
    "model.c",
    "model.paragraph_vector",
    "model.extra_members",
    "train.seed",
    "train.class_weights",
)
# Of the sections that shape the network, these keys do not.
_STACK_KEYS = (
    *("model.name", "model.network", "model.fusion", "model.ngram_search", "model.extra_members"),
    *("model.encoder", "model.encoder_pieces", "model.tune_encoder"),
    *("train.seed", "train.time", "train.class_weights", "embed.seed", "embed.threads"),
)

log = logging.getLogger(__name__)


def read_params(path: Path) -> Overrides:
    sections = _load_yaml(path.read_text(encoding="utf-8"), path.name)
    if not isinstance(sections, dict) or not all(isinstance(keys, dict) for keys in sections.values()):
        raise UserError(
            f"{path.name} must hold sections of settings, such as `model:` with `hidden: 64` under it"
        )
    return flatten(sections)


def read_assignments(assignments: Iterable[str]) -> Overrides:
    """The pairs given with -S."""
    chosen = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"-S {assignment} has no value; write it like -S model.hidden=128")
        chosen[key.strip()] = _load_yaml(value, f"-S {assignment}")
    return chosen


def flatten(sections: Mapping[str, Mapping[str, Any]]) -> Overrides:
    return {f"{section}.{key}": value for section, keys in sections.items() for key, value in keys.items()}


def resolve(chosen: Mapping[str, Any]) -> Settings:
    """A value of None means "as the model's preset or the data set says"."""
    for key in chosen:
        require_known("setting", key, KEYS)
    chosen = {key: value for key, value in chosen.items() if value is not None}
    data = chosen.get("data.name", DataSettings().name)
    model = chosen.get("model.name", ModelSettings().name)
    require_known("data.name", data, list(DATA_SETS))
    require_known("model.name", model, list(MODELS))
    presets = _preset(data, model)
    values = presets | _implied(model, chosen, presets) | chosen
    if values.get("model.network") is False:
        if keys := _network_keys(chosen):
            raise UserError(f"{keys[0]} is for the network, but model.network is false; set one to null")
        values |= WITHOUT_NETWORK
    settings = _validate(values)
    _check_linear(settings)
    _check_together(settings)
    if settings.model.units != "edus":
        # Such a model shares one empty parse, whatever the parser's settings are.
        settings = _validate(values | {"parse.trees": "none", "parse.weights": None, "parse.path": None})
    return settings


def ignored_keys(settings: Settings) -> list[str]:
    """Those that depart from the preset, and that the model does not read."""
    model, values = settings.model, flatten(settings.model_dump())
    is_read = {
        "model.filters": model.front != "none" or model.units == "characters",
        "model.front_dropout": model.front != "none",
        "model.widths": model.front == "cnn",
        "model.encoder_pieces": model.encoder != "none",
        "model.cascade": model.encoder != "none",
        "train.momentum": settings.train.optimizer == "sgd",
    }
    if model.composer in ("sequence", "gated", "mean", "self-attention", "root"):
        is_read |= {"model.relations": False, "model.tree_attention": False}
    if model.recipe is not None:
        is_read = {key: key in _LINEAR_KEYS for key in KEYS if key.startswith(("model.", "train."))}
    preset = flatten(_validate(_preset(settings.data.name, model.name)).model_dump())
    return [key for key, read in is_read.items() if not read and values[key] != preset[key]]


def unless_english(settings: Settings) -> Overrides:
    """What changes if the language is auto, and turns out to be another. Trees that the user shaped stay."""
    model, parse = settings.model, settings.parse
    if settings.tokenize.language != "auto" or model.name not in WITHOUT_TREES or model.units != "edus":
        return {}
    is_shaped = model.composer != MODELS[model.name]["model.composer"] or parse.path or parse.weights
    return {} if is_shaped else WITHOUT_TREES[model.name] | {"parse.trees": "none"}


def _preset(data: str, model: str) -> Overrides:
    return (
        {"model.name": model, "tokenize.rules": 2}
        | MODELS.get(model, {})
        | DATA_SETS[data]
        | PAIRS.get((data, model), {})
    )


def _network_keys(chosen: Overrides) -> list[str]:
    """Those by which the user shapes the network. params.yaml always holds `parse.trees: parsed`."""
    shaping = "model.", "train.", "embed.", "parse.", "vocab.", "data.extra_text"
    given = (key for key, value in chosen.items() if (key, value) != ("parse.trees", "parsed"))
    return [key for key in given if key.startswith(shaping) and key not in _STACK_KEYS]


def _implied(model: str, chosen: Overrides, presets: Overrides) -> Overrides:
    """What the user's settings ask of others."""
    implied: Overrides = {}
    if chosen.get("model.fusion") is False:  # as released, that leaves the network alone
        implied |= {"model.encoder": "none", "model.network": True}
    if _network_keys(chosen):
        implied["model.network"] = True
    if model in WITHOUT_TREES and chosen.get("tokenize.language", "en") not in ("en", "auto"):
        log.info("the discourse parser knows only English, so %s reads sentences", model)
        implied["model.units"] = "sentences"
    if (implied | chosen).get("model.units") == "sentences":
        implied |= WITHOUT_TREES.get(model, {})
    if "vocab.min_count" in chosen:
        implied["vocab.rule"] = "min-count"
    elif "vocab.unk_share" in chosen:
        implied["vocab.rule"] = "unk-share"
    if chosen.get("model.subword_vectors"):
        implied |= {"embed.source": "fasttext", "embed.subwords": True}
    if "model.transformer" in chosen:  # it reads no word vectors
        implied |= {"embed.source": "random", "embed.width": 1, "model.front": "none"}
    if chosen.get("model.tune_transformer"):
        implied["train.pretrained_lr"] = TRANSFORMER_LR
    if "embed.path" in chosen:
        implied["embed.source"] = "file"
    if "data.extra_text" in chosen:  # text from elsewhere need not belong to any of the classes
        implied["train.self_training"] = 0
    if (presets | implied | chosen).get("train.self_training"):
        implied["parse.unlabelled"] = True
    return implied


def _load_yaml(text: str, source: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)  # YAML 1.2, in which 1e-05 is a number
    except YAMLError as error:
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def require_known(kind: str, name: Any, known: list[str]) -> None:
    if name not in known:
        close = get_close_matches(str(name), known, n=1)
        cure = (
            f"did you mean {close[0]}?" if close and kind == "setting" else f"choose among {', '.join(known)}"
        )
        raise UserError(f"unknown {kind} {name!r}; {cure}")


def _validate(values: Overrides) -> Settings:
    sections: dict[str, Overrides] = {section: {} for section in Settings.model_fields}
    for key, value in values.items():
        section, name = key.split(".")
        sections[section][name] = value
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        reasons: dict[str, list[str]] = {}
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"][:2]))
            reasons.setdefault(key, []).append(problem["msg"].split("should ", 1)[-1])
        if "train.time" in reasons:
            reasons["train.time"] = ["be auto, or a time such as 90, 90s, 10m or 2h"]
        lines = [f"{key} is {values[key]!r}, but should {', or '.join(why)}" for key, why in reasons.items()]
        raise UserError("; ".join(lines)) from None


def _check_linear(settings: Settings) -> None:
    """Refuse what would cost a stage's work, or promise another model, and then go unused."""
    model, train = settings.model, settings.train
    if model.recipe is not None:
        require_known("model.recipe", model.recipe, list(RECIPES))
    recipe = RECIPES.get(model.recipe or "")
    regularised = recipe is not None and recipe.learner in ("svm", "logistic")
    if model.c != "auto" and not regularised:
        cure = "set baseline.c instead" if recipe and recipe.learner == "nbsvm" else "set it to null"
        raise UserError(f"model.c has no effect on {model.name}; {cure}")
    if recipe is None:
        return
    if recipe.features == "paragraph" and not model.paragraph_vector:
        raise UserError(f"{model.name} reads nothing but model.paragraph_vector; set it above 0")
    unused = {
        "model.units": model.units != "sentences",
        "model.fusion": model.fusion,
        "model.network": model.network is not True,
        "model.encoder": model.encoder != "none",
        "model.members": model.members > 1,
        "model.transformer": model.transformer,
        "model.subword_vectors": model.subword_vectors,
        "model.paragraph_vector": model.paragraph_vector and recipe.features != "paragraph",
        "train.adversarial": train.adversarial,
        "train.self_training": train.self_training,
        "train.ordinal": train.ordinal,
        "train.class_weights": train.class_weights != "none" and not regularised,
    }
    for key, is_set in unused.items():
        if is_set:
            raise UserError(f"{key} has no effect on {model.name}; set it to null, or choose a network")


def _check_together(settings: Settings) -> None:
    data, split, embed, model = settings.data, settings.split, settings.embed, settings.model
    reads_trees = model.units == "edus"
    for_files = [key for key in FILE_KEYS if getattr(data, key.removeprefix("data."))]
    for_files = [key for key in for_files if key != "data.path" or data.name not in OWN_COPIES]
    if data.name not in ("file", "bills") and for_files:
        raise UserError(f"{for_files[0]} is for your own file; set data.name=file too, or set it to null")
    conflicts = {
        "embed.source=file and embed.path go together; set both or neither": (
            (embed.source == "file") != (embed.path is not None)
        ),
        f"split.fold is {split.fold}, but folds are numbered from 0 to {split.folds - 1}": (
            split.fold is not None and split.fold >= split.folds
        ),
        "split.validation and split.test leave nothing to train on; lower them": (
            split.validation + split.test >= 1
        ),
        f"model.composer={model.composer} needs a tree; set model.units=edus": (
            model.follows_tree and not reads_trees
        ),
        "model.cell=none needs model.composer=gated, mean or self-attention, and no model.pooling=last": (
            model.cell == "none" and (model.composer in _NEED_A_CELL or model.pooling == "last")
        ),
        "model.units=characters reads no words; leave model.transformer and model.subword_vectors null": (
            model.units == "characters" and (model.transformer is not None or model.subword_vectors)
        ),
        "model.kmax pools a convolution; set model.name=hahnn-cnn or model.front=cnn": (
            model.kmax > 0 and model.front != "cnn"
        ),
        "model.subword_vectors come from fastText's subwords; leave embed.source and embed.subwords null": (
            model.subword_vectors and not (embed.subwords and embed.source in ("auto", "fasttext"))
        ),
        "a transformer reads its own pieces; leave model.word_dropout and model.subword_vectors null": (
            model.transformer is not None and (model.word_dropout > 0 or model.subword_vectors)
        ),
        "without model.fusion, a model needs its network; set model.network to null": (
            model.network is not True and not model.fusion
        ),
        "model.tune_encoder needs an encoder; set model.encoder to auto, a name or a folder": (
            model.tune_encoder is True and model.encoder == "none"
        ),
        "model.tune_transformer needs a transformer; set model.transformer to its name or folder": (
            model.tune_transformer and model.transformer is None
        ),
        "train.self_training reads unlabelled documents as it reads the others; set parse.unlabelled=true": (
            settings.train.self_training > 0 and not settings.parse.unlabelled
        ),
        f"parse.path gives trees, but {model.name} reads none; set model.name=strata and model.units=edus": (
            settings.parse.path is not None and not reads_trees
        ),
        f"parse.trees is none, but {model.name} reads trees; set it to parsed, chain, flat or random": (
            reads_trees and settings.parse.trees == "none"
        ),
        f"{model.name} reads trees, and the parser knows only English; set model.name=strata or han": (
            reads_trees and settings.tokenize.language not in ("en", "auto")
        ),
    }
    for message, holds in conflicts.items():
        if holds:
            raise UserError(message)
