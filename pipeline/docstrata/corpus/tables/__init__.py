"""Read users' own files as documents. docs/inputs.md states the rules."""

from docstrata.corpus.tables.options import LabelUse, TableOptions
from docstrata.corpus.tables.source import DocumentSource, open_documents

__all__ = ["DocumentSource", "LabelUse", "TableOptions", "open_documents"]
