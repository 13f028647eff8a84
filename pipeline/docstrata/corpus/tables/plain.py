"""Text that is no table: one document, or one a line."""

from collections.abc import Iterator

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.records import Records
from docstrata.corpus.tables.streams import join_lines, numbered_lines


def read_document(text: Iterator[str], name: str) -> Records:
    """Read all the lines as one document."""
    cure = "split it, or read each line as a document with --lines"
    document = join_lines(text, limits.DOCUMENT_CHARACTERS, name, cure)
    return Records(["text"], iter([(1, {"text": document.rstrip("\n")})]), "document", has_header=False)


def read_line_documents(text: Iterator[str], name: str) -> Records:
    """Read each line as a document, even a blank one."""
    rows = ((number, {"text": line.removesuffix("\n")}) for number, line in numbered_lines(text, name))
    return Records(["text"], rows, "line", has_header=False)
