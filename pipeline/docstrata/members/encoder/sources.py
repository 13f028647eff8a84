"""Get an encoder from the hub or a folder, once, and keep its export in Hugging Face's cache."""

import hashlib
import logging
from pathlib import Path

from docstrata.members.encoder.hub import PINNED, download, stated_licence
from docstrata.members.encoder.reading import Card
from docstrata.system.storage import content_hash, scratch_folder

# What `auto` means.
ENGLISH, MULTILINGUAL = "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EXPORT_VERSION = 2  # raise it when `export` writes something else

log = logging.getLogger(__name__)


def export_folder(key: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "docstrata" / key


def prepare(name: str, folder: Path | None, layers: int = 1) -> str:
    """The key of the export. `name` is `folder` if that exists, and otherwise NAME or NAME@REVISION."""
    repository, _, revision = name.partition("@")
    revision = revision or PINNED.get(repository, "main")
    folder = folder if folder and folder.is_dir() else None
    source = f"{folder.name} {content_hash(folder)}" if folder else f"{repository}@{revision}"
    key = hashlib.sha256(f"{source} {layers} {EXPORT_VERSION}".encode()).hexdigest()[:32]
    if not (target := export_folder(key)).is_dir():
        if folder:
            _export(target, folder, folder.resolve().name, None, None, layers)
        else:
            snapshot = download(repository, revision)
            _export(
                target, snapshot, repository, snapshot.name, stated_licence(snapshot / "README.md"), layers
            )
    return key


def weights_folder(card: Card, folder: Path) -> Path:
    """Where the weights that an export came from are, to fine-tune them."""
    return folder if card.revision is None else download(card.name, card.revision)


def _export(
    target: Path, folder: Path, name: str, revision: str | None, licence: str | None, layers: int
) -> None:
    from docstrata.members.encoder.export import export

    log.info("converting %s to int8, once", name)
    files = export(folder, name, revision, licence, layers)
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
