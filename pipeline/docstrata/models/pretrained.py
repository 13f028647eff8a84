"""Get a Hugging Face encoder from the hub, a folder or its configuration, running none of its own code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from docstrata.models.pieces import Pieces
from docstrata.system.errors import UserError

# A repository often holds the same weights in several other formats.
WANTED_FILES = [
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "sp*.model",
    "sentencepiece*.model",
]
# Every architecture has eager attention, and naming it stops a configuration from naming code to fetch.
OPTIONS: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "eager", "dtype": torch.float32}
CURE = "give a text encoder with config.json, model.safetensors and its tokenizer"


def load_pretrained(name_or_folder: str | Path) -> tuple[Any, Pieces]:
    from transformers import AutoModel, AutoTokenizer

    folder = _folder(name_or_folder)
    try:
        if not (folder / "config.json").is_file():
            raise ValueError("it has no config.json")
        with _quiet():
            model, report = AutoModel.from_pretrained(
                folder, use_safetensors=True, local_files_only=True, output_loading_info=True, **OPTIONS
            )
            tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        model, pieces = _without_pooler(model), Pieces(tokenizer.backend_tokenizer.to_str())
        _check(model, pieces, set(report["missing_keys"]))
    except Exception as error:  # a damaged file raises whatever its parser does, even a bare Exception
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(f"cannot use {name_or_folder} as a transformer ({reason}); {CURE}") from error
    return model, pieces


def describe(model: Any) -> str:
    """The configuration as JSON, without the path that it was loaded from."""
    settings = json.loads(model.config.to_json_string(use_diff=False))
    return json.dumps({key: value for key, value in settings.items() if key[0] != "_"}, indent=2)


def build_empty(description: str) -> Any:
    """The model that `describe` described, with its weights allocated but not set."""
    from transformers import AutoConfig, AutoModel
    from transformers.initialization import no_init_weights

    config = AutoConfig.for_model(**json.loads(description))
    with no_init_weights():
        return _without_pooler(AutoModel.from_config(config, **OPTIONS))


def _folder(name_or_folder: str | Path) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    if (folder := Path(name_or_folder).expanduser()).is_dir():
        return folder
    try:
        return Path(snapshot_download(str(name_or_folder), allow_patterns=WANTED_FILES))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise UserError(
            f"{name_or_folder} is neither a folder nor a model open to you on Hugging Face; check its name"
        ) from error
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise UserError(
            f"cannot download {name_or_folder} from Hugging Face ({type(error).__name__}); "
            "check its name and the network, or give a folder that holds the model"
        ) from error


def _without_pooler(model: Any) -> Any:
    """Mean pooling never reads it, so no gradient would reach it."""
    if hasattr(model, "pooler"):
        model.pooler = None
    return model


def _check(model: Any, pieces: Pieces, missing: set[str]) -> None:
    if model.config.is_encoder_decoder:
        raise ValueError("it is an encoder with a decoder")
    # transformers makes up random weights, or an empty tokenizer, for what it does not find.
    if absent := missing & model.state_dict().keys():
        raise ValueError(f"its weights lack {min(absent)}")
    if pieces.n_ordinary < 2:
        raise ValueError("it has no tokenizer")
    embedding = model.get_input_embeddings()
    if pieces.n_ordinary > len(embedding.weight):
        raise ValueError("its tokenizer belongs to another model")
    # Not every architecture runs from embeddings alone.
    with torch.no_grad():
        model(inputs_embeds=embedding(torch.zeros(1, 3, dtype=torch.int64)))


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the table of unused heads, and a progress bar that lasts an instant."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
