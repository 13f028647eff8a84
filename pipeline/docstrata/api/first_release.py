"""Open the pickles and logged models of release 0.1.0, which name classes that have since moved or gone.

A pickle's objects are read only for their attributes, which become the files of a format-2 folder. That
folder then opens as any other. `docstrata` imports this module, so it imports nothing heavy until a pickle
asks for it.
"""

import json
import sys
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

# Modules that are gone, and whose classes users still hold.
MOVED_MODULES = {"classifier": "api.classifier", "estimator": "api.estimator"}
# Modules that are gone, and whose classes were layers. A bare torch module holds their weights.
LAYER_MODULES = (
    "models.characters",
    "models.composers",
    "models.encoders",
    "models.fronts",
    "models.network",
    "models.transformer",
)
# Modules that are gone, and whose objects are read as records.
RECORD_MODULES = (
    "baselines.features",
    "baselines.linear",
    "fusion.mixture",
    "fusion.ngram_model",
    "model_folder",
    "models.pieces",
    "ragged.cpu.path",
    "ragged.gpu.path",
)
# Modules that must stay where they are, with the names that pickles look up in them. The names may go.
KEPT_MODULES = {
    "config.sections": ("ModelSettings", "TokenizeSettings", "VocabSettings"),
    "discourse.layers": ("WindowedLSTM",),
    "discourse.network": ("FeatureEmbedding", "Network", "Sizes", "SpanPairEncoder"),
    "discourse.parser": ("Parser",),
    "ragged.gpu.checked": ("CheckedPath",),
    "ragged.gpu.trials": ("attention_trial", "convolution_trial", "recurrence_trial", "tree_trial"),
    "ragged.reference": ("ReferencePath",),
    "text.paragraphs": ("ParagraphVectors",),
    "text.subwords": ("Subwords",),
    "text.vocabulary": ("Vocabulary",),
}
# What a stored linear model calls each class of features.
FEATURE_KINDS = {
    "NoFeatures": "none",
    "WordNgrams": "ngrams",
    "TextFeatures": "text",
    "Clusters": "clusters",
    "PooledVectors": "pooled",
    "GivenVectors": "given",
}


class Record:
    """A record holds the attributes of a pickled object whose class is gone."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.get("__dict__", state))  # pydantic nests them


def register_modules() -> None:
    """Let pickle find the modules that are gone by their names."""
    for name in (*MOVED_MODULES, *LAYER_MODULES, *RECORD_MODULES):
        module = ModuleType(f"docstrata.{name}")
        vars(module)["__getattr__"] = partial(_find_class, name)
        sys.modules[module.__name__] = module


def _find_class(module: str, name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(f"module 'docstrata.{module}' has no attribute {name!r}")
    if module in MOVED_MODULES:
        return getattr(import_module(f"docstrata.{MOVED_MODULES[module]}"), name)
    if module in LAYER_MODULES:
        from torch import nn

        return nn.Module
    # A pickle names its model's class, in `model_folder`, before anything in a kept module.
    _restore_names()
    return type(name, (Record,), {})


@cache
def _restore_names() -> None:
    """Give each kept module a record class for every name that it has lost."""
    for module, names in KEPT_MODULES.items():
        namespace = vars(import_module(f"docstrata.{module}"))
        for name in names:
            namespace.setdefault(name, Record)


def folder_files(model: Any) -> dict[str, bytes]:
    """Return the files that release 0.1.0 would have saved for this pickled model."""
    from docstrata.system.storage import table_bytes

    manifest = {"docstrata_format": 2, **vars(model.description)}
    files = {
        "model.json": json.dumps(manifest, default=vars).encode(),
        "vocabulary.parquet": table_bytes(vars(model.vocabulary)["table"]),
    }
    if model.paragraphs is not None:
        names: tuple[str, ...] = ("weights", "mean", "deviation", "epochs", "seed")
        files["paragraphs.safetensors"] = _array_file(_attributes(model.paragraphs, names))
    if hasattr(model, "linear"):
        files["weights.safetensors"] = _linear_file(model.linear)
        return files

    files.update(_network_files([model.network, *model.other_networks]))
    if model.parser_weights is not None:
        files["parser.safetensors"] = model.parser_weights
    if model.ngrams is not None:
        files["ngrams.safetensors"] = _ngram_file(model.ngrams)
    if model.subwords is not None:
        names = ("buckets", "table", "n_buckets", "terms")
        files["subwords.safetensors"] = _array_file(_attributes(model.subwords, names))
    return files


def _network_files(networks: list[Any]) -> dict[str, bytes]:
    import safetensors.torch

    from docstrata.members.network.layers.ensembles import ensemble_weights

    files = {"weights.safetensors": safetensors.torch.save(ensemble_weights(networks))}
    transformer = networks[0].transformer
    if transformer is not None:
        config = json.loads(transformer.model.config.to_json_string(use_diff=False))
        public_config = {key: value for key, value in config.items() if not key.startswith("_")}
        files["transformer_config.json"] = json.dumps(public_config).encode()
        files["transformer_tokenizer.json"] = transformer.pieces.description.encode()
    return files


def _ngram_file(ngrams: Any) -> bytes:
    arrays = {"biases": ngrams.biases}
    for view in ("phrases", "words"):
        for name, array in vars(getattr(ngrams, view)).items():
            arrays[f"{view}.{name}"] = array
    return _array_file(arrays)


def _linear_file(linear: Any) -> bytes:
    """Store the features' arrays by their names, and their other attributes as the bytes of JSON."""
    import numpy as np

    arrays = {"weights": linear.weights, "biases": linear.biases}
    options = {"kind": FEATURE_KINDS[type(linear.features).__name__]}
    for name, value in vars(linear.features).items():
        if isinstance(value, np.ndarray):
            arrays[name] = value
        else:
            options[name] = value
    arrays["options"] = np.frombuffer(json.dumps(options).encode(), np.uint8)
    return _array_file(arrays)


def _attributes(pickled: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: vars(pickled)[name] for name in names}


def _array_file(values: dict[str, Any]) -> bytes:
    """Return a safetensors file. A number becomes an array of one, and None is left out."""
    import numpy as np
    import safetensors.numpy

    arrays = {name: np.ascontiguousarray(value) for name, value in values.items() if value is not None}
    return safetensors.numpy.save(arrays)
