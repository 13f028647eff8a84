"""Download a model from the Hugging Face hub, once, or find it in the hub's cache."""

import logging
from contextlib import nullcontext
from pathlib import Path

from docstrata.system.errors import UserError

# A repository often holds the same weights in several other formats.
WANTED_FILES = [
    "config.json",
    "config_sentence_transformers.json",
    "README.md",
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
# The models that the docs name. Any other is pinned by writing NAME@REVISION.
PINNED = {
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}

log = logging.getLogger(__name__)


def download(repository: str, revision: str) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download
    from huggingface_hub.errors import EntryNotFoundError, HFValidationError, RepositoryNotFoundError
    from huggingface_hub.utils import disable_progress_bars

    try:
        # With no network this fails at once, where the next call would keep trying.
        get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))
        with disable_progress_bars():
            files = snapshot_download(
                repository, revision=revision, allow_patterns=WANTED_FILES, dry_run=True
            )
        if size := sum(file.file_size for file in files if file.will_download):
            try:
                licence = stated_licence(Path(hf_hub_download(repository, "README.md", revision=revision)))
            except EntryNotFoundError:
                licence = None
            terms = f"licence: {licence or 'not stated'}"
            log.warning("downloading %s from Hugging Face, once: %.0f MB, %s", repository, size / 1e6, terms)
        with nullcontext() if size else disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=WANTED_FILES))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise UserError(
            f"{repository} is neither a folder nor a model open to you on Hugging Face; check its name"
        ) from error
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        cached = _cached_snapshot(repository, revision)
        if cached is None:
            raise UserError(
                f"cannot download {repository} from Hugging Face ({type(error).__name__}); "
                "check its name and the network, or give a folder that holds it"
            ) from error
        return cached


def _cached_snapshot(repository: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(repository, "model.safetensors", revision=revision)
    return Path(weights).parent if isinstance(weights, str) else None


def stated_licence(model_card: Path) -> str | None:
    from huggingface_hub import metadata_load

    stated = (metadata_load(model_card) or {}).get("license") if model_card.is_file() else None
    return stated and str(stated).upper()
