"""A folder of text files or of mail, whose subfolders name the labels."""

import logging
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from docstrata.corpus.tables import limits, mail
from docstrata.corpus.tables.decoding import find_encoding, read_lines
from docstrata.corpus.tables.names import PARTS, name_key
from docstrata.corpus.tables.records import Records, columns_of, listing, peek, record_size
from docstrata.corpus.tables.streams import format_suffix, join_lines, open_bytes
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

# Those of Windows and macOS, and the indexes that mail programs keep beside a mailbox.
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "icon\r", "table_of_contents", "msgfilterrules.dat"}
_SYSTEM_SUFFIXES = (".msf", ":zone.identifier")
_UNREADABLE_DOCUMENTS = {".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".msg", ".pst"}
_PICTURES_AND_ARCHIVES = {".png", ".jpg", ".jpeg", ".gif", ".zip"}
_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xls", ".xlsx", ".ods"}


def read_folder(folder: Path, name: str, encoding: str | None, needs_labels: bool) -> Records:
    """Read the files in LABEL/ or in PART/LABEL/, or anywhere if they need no label."""
    paths = _document_paths(folder, name)
    nested = [path for path in paths if "/" in path]
    has_mailboxes = not nested and all(_is_mailbox(folder / path) for path in paths)
    if needs_labels and not nested and not has_mailboxes:
        raise UserError(
            f"{name} has no subfolders of texts; put each label's files in a subfolder of that name."
        )
    tops = {path.partition("/")[0] for path in nested}
    levels = []
    if all(name_key(top) in PARTS for top in tops) and any(path.count("/") > 1 for path in nested):
        levels.append("split")
    if nested or has_mailboxes:
        levels.append("label")

    def documents() -> Iterator[dict[str, str]]:
        for path in paths:
            names = path.split("/")[:-1]
            if has_mailboxes:
                names = [Path(path.removesuffix(".gz")).stem]
            # Apple Mail exports a mailbox as a folder whose name ends so.
            cells = {level: part.removesuffix(".mbox") for level, part in zip(levels, names, strict=False)}
            for document in _read_file(folder, path, encoding):
                yield document | cells

    sample, rows = peek(enumerate(documents(), 1), record_size)
    headers = [column for column in columns_of(sample) if column in mail.HEADERS]
    return Records(
        ["file", "text", *levels, *headers],
        rows,
        "file",
        has_header=False,
        id_column="file",
        layout="mail" if headers else None,
        bookkeeping=headers,
    )


def _is_mailbox(file: Path) -> bool:
    """A mailbox stands for a folder of messages, so `billing.mbox` names a label as `billing/` does."""
    suffix = format_suffix(file)
    if suffix:
        return suffix in mail.MAILBOX_SUFFIXES
    with open_bytes(file, str(file)) as stream:
        return mail.is_mail(stream, suffix) and stream.read(5) == b"From "


def _document_paths(folder: Path, name: str) -> list[str]:
    paths = []  # as text, since millions of Path objects would take gigabytes
    unreadable = []
    others = []
    for file in visible_files(folder):
        path = file.relative_to(folder).as_posix()
        suffix = format_suffix(file)
        if suffix in _UNREADABLE_DOCUMENTS:
            unreadable.append(path)
        elif suffix in _PICTURES_AND_ARCHIVES or suffix in _TABLES or not file.is_file():
            others.append(path)
        else:
            paths.append(path)
    if unreadable:
        raise UserError(
            f"{name} holds documents that cannot be read: {listing(unreadable, most=5)}; "
            "save them as .txt or .eml, or move them out of the folder."
        )
    if others:
        log.warning("Files that are not documents are left out: %s.", listing(others, most=5))
    if not paths:
        raise UserError(f"{name} holds no text files; give a folder of .txt files, or name one table.")
    return paths


def visible_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files at any depth, in order, but for hidden ones and those of the system."""
    real = folder.resolve()
    if real in ancestors:  # a link that leads back up
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        name = path.name.casefold()
        if name.startswith((".", "~$")) or name.endswith(_SYSTEM_SUFFIXES) or name in _SYSTEM_FILES:
            continue
        if path.is_dir():
            yield from visible_files(path, (*ancestors, real))
        else:
            yield path


def _read_file(folder: Path, path: str, encoding: str | None) -> Iterator[dict[str, str]]:
    file = folder / path
    name = str(file)
    with open_bytes(file, name) as stream:
        if mail.is_mail(stream, format_suffix(file)):
            yield from _named_messages(mail.read_messages(stream, name, encoding), path)
        else:
            lines = read_lines(stream, name, encoding or find_encoding(stream, name))
            text = join_lines(lines, limits.DOCUMENT_CHARACTERS, name, "split it")
            yield {"file": path, "text": text.rstrip("\n")}


def _named_messages(messages: Iterator[dict[str, str]], path: str) -> Iterator[dict[str, str]]:
    """The messages of a mailbox are numbered, as in billing.mbox#2. An empty file is an empty document."""
    first = list(islice(messages, 2)) or [{"text": ""}]
    if len(first) == 1:
        yield first[0] | {"file": path}
        return
    for number, message in enumerate(chain(first, messages), 1):
        yield message | {"file": f"{path}#{number}"}
