"""Get an encoder from the hub or a folder, once, and keep its export in Hugging Face's cache."""

import hashlib
import logging
from contextlib import nullcontext
from pathlib import Path

from docstrata.encoder.reading import Card
from docstrata.system.errors import UserError
from docstrata.system.storage import content_hash, scratch_folder

# What `auto` means, by language.
DEFAULTS = {"en": "intfloat/e5-small-v2"}
REVISIONS = {"intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52"}
EXPORT_VERSION = 1  # raise it when `export` writes something else

log = logging.getLogger(__name__)


def export_folder(key: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "docstrata" / key


def prepare(name: str, folder: Path | None) -> str:
    """The key of the export. `name` is `folder` if that exists, and otherwise NAME or NAME@REVISION."""
    repository, _, revision = name.partition("@")
    revision = revision or REVISIONS.get(repository, "main")
    folder = folder if folder and folder.is_dir() else None
    source = f"{folder.name} {content_hash(folder)}" if folder else f"{repository}@{revision}"
    key = hashlib.sha256(f"{source} {EXPORT_VERSION}".encode()).hexdigest()[:32]
    if not (target := export_folder(key)).is_dir():
        if folder:
            _export(target, folder, folder.resolve().name, None, None)
        else:
            snapshot = download(repository, revision)
            _export(target, snapshot, repository, snapshot.name, _licence(snapshot / "README.md"))
    return key


def weights_folder(card: Card, folder: Path) -> Path:
    """Where the weights that an export came from are, to fine-tune them."""
    return folder if card.revision is None else download(card.name, card.revision)


def download(repository: str, revision: str) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download
    from huggingface_hub.errors import EntryNotFoundError, HFValidationError, RepositoryNotFoundError
    from huggingface_hub.utils import disable_progress_bars

    from docstrata.models.pretrained import WANTED_FILES

    wanted = [*WANTED_FILES, "config_sentence_transformers.json", "README.md"]
    try:
        # With no network this fails at once, where the next call would keep trying.
        get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))
        with disable_progress_bars():
            files = snapshot_download(repository, revision=revision, allow_patterns=wanted, dry_run=True)
        if size := sum(file.file_size for file in files if file.will_download):
            try:
                licence = _licence(Path(hf_hub_download(repository, "README.md", revision=revision)))
            except EntryNotFoundError:
                licence = None
            terms = f"licence: {licence or 'not stated'}"
            log.warning("downloading %s from Hugging Face, once: %.0f MB, %s", repository, size / 1e6, terms)
        with nullcontext() if size else disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise UserError(
            f"{repository} is neither a folder nor a model open to you on Hugging Face; check its name"
        ) from error
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        cached = _cached_snapshot(repository, revision)
        if cached is None:
            raise UserError(
                f"cannot download {repository} from Hugging Face ({type(error).__name__}); "
                "check its name and the network, or set model.encoder to a folder that holds it"
            ) from error
        return cached


def _cached_snapshot(repository: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(repository, "model.safetensors", revision=revision)
    return Path(weights).parent if isinstance(weights, str) else None


def _licence(model_card: Path) -> str | None:
    from huggingface_hub import metadata_load

    stated = (metadata_load(model_card) or {}).get("license") if model_card.is_file() else None
    return stated and str(stated).upper()


def _export(target: Path, folder: Path, name: str, revision: str | None, licence: str | None) -> None:
    from docstrata.encoder.export import export

    log.info("converting %s to int8, once", name)
    files = export(folder, name, revision, licence)
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as scratch:
        (made := scratch / target.name).mkdir()
        for file, content in files.items():
            (made / file).write_bytes(content)
        try:
            made.rename(target)
        except OSError:
            if not target.is_dir():  # or another process has just done the same
                raise
