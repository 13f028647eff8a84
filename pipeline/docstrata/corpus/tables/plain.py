"""Text that is no table: one document, one a line, or a folder of files."""

import logging
from collections.abc import Iterator
from pathlib import Path

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.decoding import find_encoding, read_lines
from docstrata.corpus.tables.names import PARTS, name_key
from docstrata.corpus.tables.records import Record, Records, listing
from docstrata.corpus.tables.streams import join_lines, numbered_lines, open_bytes
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}
_NOT_DOCUMENTS = {
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".zip", ".png", ".jpg", ".jpeg", ".gif"),
    *(".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xls", ".xlsx", ".ods"),
}


def read_document(text: Iterator[str], name: str) -> Records:
    cure = "split it, or read each line as a document with --lines"
    document = join_lines(text, limits.DOCUMENT_CHARACTERS, name, cure)
    return Records(["text"], iter([(1, {"text": document.rstrip("\n")})]), "document")


def read_line_documents(text: Iterator[str], name: str) -> Records:
    rows = ((number, {"text": line.removesuffix("\n")}) for number, line in numbered_lines(text, name))
    return Records(["text"], rows, "line")


def read_folder(folder: Path, encoding: str | None, needs_labels: bool) -> Records:
    """Files in LABEL/ or in PART/LABEL/, or anywhere if they need no label."""
    paths: list[str] = []  # millions of Path objects would take gigabytes
    others: list[str] = []
    for file in _walk(folder, ()):
        (paths if _is_document(file) else others).append(file.relative_to(folder).as_posix())
    if others:
        log.warning("Files that are not plain text are left out: %s.", listing(others, most=5))
    if not paths:
        raise UserError(f"{folder} holds no text files; give a folder of .txt files, or name one table.")

    nested = [path for path in paths if "/" in path]
    if needs_labels and not nested:
        raise UserError(
            f"{folder} has no subfolders of texts; put each label's files in a subfolder of that name."
        )
    tops = {path.partition("/")[0] for path in nested}
    has_parts = all(name_key(top) in PARTS for top in tops) and any(path.count("/") > 1 for path in nested)
    levels = ["split", "label"] if has_parts else ["label"] if nested else []

    def records() -> Iterator[Record]:
        for number, path in enumerate(paths, 1):
            cells = dict(zip(levels, path.split("/")[:-1], strict=False))
            yield number, {"file": path, "text": _read_file(folder / path, encoding), **cells}

    return Records(["file", "text", *levels], records(), "file", id_column="file")


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:  # a link that leads back up
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith((".", "~$")) or path.name.casefold() in _SYSTEM_FILES:
            continue
        yield from _walk(path, (*ancestors, real)) if path.is_dir() else [path]


def _is_document(file: Path) -> bool:
    return file.is_file() and Path(file.name.lower().removesuffix(".gz")).suffix not in _NOT_DOCUMENTS


def _read_file(file: Path, encoding: str | None) -> str:
    name = str(file)
    with open_bytes(file, name) as stream:
        lines = read_lines(stream, name, encoding or find_encoding(stream, name))
        return join_lines(lines, limits.DOCUMENT_CHARACTERS, name, "split it").rstrip("\n")
