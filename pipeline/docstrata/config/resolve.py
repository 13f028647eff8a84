"""Turn params.yaml, or key=value pairs, into validated settings with the presets applied."""

import logging
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from docstrata.config.baselines import RECIPES
from docstrata.config.conflicts import conflicts
from docstrata.config.data_sets import DATA_SETS
from docstrata.config.declaring import Owner
from docstrata.config.keys import (
    DECLARATIONS,
    IGNORED_BY_LINEAR,
    NETWORK_KEYS,
    SECTION_TYPES,
    keys_owned_by,
    value_of,
)
from docstrata.config.presets import MODELS, PAIRS, WITHOUT_NETWORK, WITHOUT_TREES
from docstrata.config.sections import Overrides, Settings
from docstrata.config.stored import FOR_NEW_MODELS, UNTOUCHED_PARAMS
from docstrata.system.errors import UserError

KEYS = list(DECLARATIONS)
FILE_KEYS = keys_owned_by(Owner.FILE)
# These presets learn from words or characters, and so need no download.
NETWORKS = [
    name
    for name, preset in MODELS.items()
    if preset.keys().isdisjoint(["model.recipe", "model.transformer"]) and preset.get("model.network", True)
]

TRANSFORMER_LR = 2e-5
_NO_PARSE = {
    "parse.trees": "none",
    "parse.conversion": DECLARATIONS["parse.conversion"].default,
    "parse.weights": None,
    "parse.path": None,
}

log = logging.getLogger(__name__)


def read_params(path: Path) -> Overrides:
    """Read a params.yaml file into dotted keys."""
    sections = _load_yaml(path.read_text(encoding="utf-8"), path.name)
    if not isinstance(sections, dict) or not all(isinstance(keys, dict) for keys in sections.values()):
        raise UserError(
            f"{path.name} must hold sections of settings, such as `model:` with `hidden: 64` under it"
        )
    return flatten(sections)


def read_assignments(assignments: Iterable[str]) -> Overrides:
    """Read the pairs given with -S, whose values are YAML."""
    chosen = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"-S {assignment} has no value; write it like -S model.hidden=128")
        chosen[key.strip()] = _load_yaml(value, f"-S {assignment}")
    return chosen


def flatten(sections: Mapping[str, Mapping[str, Any]]) -> Overrides:
    """Turn values by section and name into values by dotted key."""
    return {f"{section}.{key}": value for section, keys in sections.items() for key, value in keys.items()}


def nest(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Turn values by dotted key into values by section and name."""
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    return sections


def resolve(chosen: Mapping[str, Any]) -> Settings:
    """Lay the user's values over the presets, and check the result. None leaves a key to the presets."""
    for key in chosen:
        require_known("setting", key, KEYS)
    chosen = {key: value for key, value in chosen.items() if value is not None}
    data = chosen.get("data.name", DECLARATIONS["data.name"].default)
    model = chosen.get("model.name", DECLARATIONS["model.name"].default)
    require_known("data.name", data, list(DATA_SETS))
    require_known("model.name", model, list(MODELS))
    presets = _presets(data, model)
    if (presets | chosen).get("model.student") == "alone":
        _require_only_teachers(chosen)
        presets |= {"model.network": False, "model.fusion": False}
        chosen.pop("model.fusion", None)  # as the user's, false would ask for a network
    values = presets | _implied(model, chosen, presets) | chosen
    if values.get("model.network") is False:
        if keys := _network_keys(chosen):
            raise UserError(f"{keys[0]} is for the network, but model.network is false; set one to null")
        values |= WITHOUT_NETWORK
    settings = _validate(values)
    if settings.model.recipe is not None:
        require_known("model.recipe", settings.model.recipe, list(RECIPES))
    if conflict := next(conflicts(settings), None):
        raise UserError(conflict)
    if presets.get("model.network") == "auto" and "model.network" not in chosen and _network_keys(chosen):
        log.info(
            "%s is a setting of the network, so %s trains one on a table of any size; "
            "-S model.network=auto leaves that to the budget",
            _network_keys(chosen)[0],
            model,
        )
    if settings.model.units != "edus":
        # Such a model shares one empty parse, whatever the parser's settings are.
        settings = _validate(values | _NO_PARSE)
    return settings


def ignored_keys(settings: Settings) -> list[str]:
    """List the keys that depart from the presets, and that the model does not read."""
    presets = _validate(_presets(settings.data.name, settings.model.name))
    unread = dict.fromkeys(_unread_keys(settings))
    return [key for key in unread if value_of(settings, key) != value_of(presets, key)]


def unless_english(settings: Settings) -> Overrides:
    """Say what changes if the language is auto, and turns out not to be English."""
    model = settings.model
    if settings.tokenize.language != "auto" or model.name not in WITHOUT_TREES or model.units != "edus":
        return {}
    if (
        model.composer != MODELS[model.name]["model.composer"]
        or settings.parse.path
        or settings.parse.weights
    ):
        return {}  # trees that the user shaped stay
    return WITHOUT_TREES[model.name] | {"parse.trees": "none"}


def require_known(kind: str, name: Any, known: list[str]) -> None:
    """Refuse a name that is not known, and suggest others."""
    if name in known:
        return
    close = get_close_matches(str(name), known, n=1)
    if close and kind == "setting":
        raise UserError(f"unknown {kind} {name!r}; did you mean {close[0]}?")
    raise UserError(f"unknown {kind} {name!r}; choose among {', '.join(known)}")


def _presets(data: str, model: str) -> Overrides:
    for_the_pair = PAIRS.get((data, model), {})
    return {"model.name": model, **FOR_NEW_MODELS, **MODELS.get(model, {}), **DATA_SETS[data], **for_the_pair}


def _network_keys(chosen: Overrides) -> list[str]:
    """List the keys by which the user shapes the network."""
    return [
        key for key, value in chosen.items() if key in NETWORK_KEYS and value != UNTOUCHED_PARAMS.get(key)
    ]


def _require_only_teachers(chosen: Overrides) -> None:
    """Refuse the settings of members that would neither teach the student nor be kept beside it."""
    refused = _network_keys(chosen)
    refused += [key for key in ("model.network", "model.fusion", "model.extra_members") if chosen.get(key)]
    if chosen.get("model.tune_encoder") is True:
        refused.append("model.tune_encoder")
    if refused:
        raise UserError(
            f"{refused[0]} cannot go with a model that keeps only its student, as fast does; set it to null, "
            "or choose model.name=strata"
        )


def _unread_keys(settings: Settings) -> list[str]:
    model = settings.model
    if model.recipe is not None:
        return IGNORED_BY_LINEAR
    unread = []
    if model.front == "none" and model.units != "characters":
        unread.append("model.filters")
    if model.front == "none":
        unread.append("model.front_dropout")
    if model.front != "cnn":
        unread.append("model.widths")
    if model.encoder == "none":
        unread += ["model.encoder_pieces", "model.cascade"]
    if model.student == "alone":
        unread.append("model.cascade")
    if settings.train.optimizer != "sgd":
        unread.append("train.momentum")
    if model.composer in ("sequence", "gated", "mean", "self-attention", "root", "depth-weighted"):
        unread += ["model.relations", "model.tree_attention"]
    if not model.relations:
        unread.append("train.relations_rate")
    if model.cell != "lstm" or model.transformer or model.units == "characters":
        unread.append("model.output_gate_bias")
    if settings.parse.trees in ("chain", "flat", "random"):
        unread.append("parse.conversion")
    return unread


def _implied(model: str, chosen: Overrides, presets: Overrides) -> Overrides:
    """Find what the user's settings ask of others."""
    implied: Overrides = {}
    if chosen.get("model.fusion") is False:  # that leaves only the network
        implied |= {"model.encoder": "none", "model.network": True, "model.student": False}
    if chosen.get("data.features"):
        implied["model.columns"] = True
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
        if "data.categories" not in chosen:  # with them, teaching may be all that the model learns from
            implied["train.teaching_rows"] = 0
    if (presets | implied | chosen).get("train.self_training"):
        implied["parse.unlabelled"] = True
    return implied


def _load_yaml(text: str, source: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)  # YAML 1.2, in which 1e-05 is a number
    except YAMLError as error:
        raise UserError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def _validate(values: Overrides) -> Settings:
    sections = nest(values)
    try:
        return Settings.model_validate({name: sections.get(name, {}) for name in SECTION_TYPES})
    except ValidationError as error:
        demands: dict[str, list[str]] = {}
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"][:2]))
            demands.setdefault(key, []).append(problem["msg"].split("should ", 1)[-1])
        if "train.time" in demands:
            demands["train.time"] = ["be auto, or a time such as 90, 90s, 10m or 2h"]
        lines = [f"{key} is {values[key]!r}, but should {', or '.join(demands[key])}" for key in demands]
        raise UserError("; ".join(lines)) from None
