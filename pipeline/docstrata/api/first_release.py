"""Open the pickles and logged models of release 0.1.0, which name modules that have since moved.

A pickle's objects are read only to be turned into the files of a format-2 folder, which then opens as any
other. `docstrata` imports this module, so it imports nothing heavy until a pickle asks for it.
"""

import json
import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_LAYERS = ("characters", "composers", "encoders", "fronts", "network", "transformer")
# The modules whose classes are needed, and where those classes are now.
HOMES = {
    "classifier": "api.classifier",
    "estimator": "api.estimator",
    "baselines.features": "members.baselines.features",
    "baselines.linear": "members.baselines.linear",
    "fusion.ngram_model": "members.ngrams.model",
    "models.pieces": "members.encoder.pieces",
    **{f"models.{name}": f"members.network.layers.{name}" for name in _LAYERS},
}
# Of these modules' objects, only the fields are needed.
PLAIN = ("fusion.mixture", "model_folder", "ragged.cpu.path", "ragged.gpu.path")


class Fields(dict[str, Any]):
    """The attributes of a pickled object."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state.get("__dict__", state))  # pydantic nests them


def register_modules() -> None:
    """Let pickle find the old modules by their names."""
    for name in (*HOMES, *PLAIN):
        module = ModuleType(f"docstrata.{name}")
        vars(module)["__getattr__"] = partial(_find_class, name)
        sys.modules[module.__name__] = module


def _find_class(module: str, name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(f"module 'docstrata.{module}' has no attribute {name!r}")
    if module in PLAIN:
        return Fields
    return getattr(import_module(f"docstrata.{HOMES[module]}"), name)


def folder_files(model: Fields) -> dict[str, bytes]:
    """Return the files that release 0.1.0 would have saved for this pickled model."""
    import safetensors.torch

    from docstrata.members.network.layers.ensembles import ensemble_weights
    from docstrata.system.storage import table_bytes

    manifest = {"docstrata_format": 2, **model["description"]}
    files = {
        "model.json": json.dumps(manifest, default=vars).encode(),
        "vocabulary.parquet": table_bytes(model["vocabulary"].table),
    }
    if model.get("parser_weights"):
        files["parser.safetensors"] = model["parser_weights"]
    for name in ("ngrams", "subwords", "paragraphs"):
        if model.get(name) is not None:
            files[f"{name}.safetensors"] = model[name].to_bytes()
    if "linear" in model:
        files["weights.safetensors"] = model["linear"].to_bytes()
        return files

    network = model["network"]
    files["weights.safetensors"] = safetensors.torch.save(
        ensemble_weights([network, *model["other_networks"]])
    )
    if network.transformer is not None:
        files |= network.transformer.files()
    return files
