"""The command `docstrata parse` writes RST trees for raw text."""

import logging
import sys
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Option

from docstrata.cli import options
from docstrata.system.errors import UserError

if TYPE_CHECKING:
    import pyarrow as pa

    from docstrata.discourse.parser import Parser

_SAMPLED_TEXTS = 100  # of each batch, to tell its language

log = logging.getLogger(__name__)


class Format(StrEnum):
    """A tree can be written in each of these formats."""

    JSON = "json"
    RS3 = "rs3"
    RSD = "rsd"


class Conversion(StrEnum):
    """Each of these rules turns a tree into dependencies."""

    LI = "li"
    YOSHIDA = "yoshida"


def parse(
    file: options.FileOrText,
    output_format: Annotated[
        Format, Option("--format", help="JSON Lines, rstWeb's XML, or a table of dependencies.")
    ] = Format.JSON,
    out: Annotated[
        Path | None, Option("--out", metavar="PATH", help="A file; for several documents as rs3, a folder.")
    ] = None,
    weights: Annotated[
        Path | None,
        Option(
            "--weights",
            metavar="F",
            help="A file of parser weights, or strong for the slower, better parser.",
        ),
    ] = None,
    conversion: Annotated[
        Conversion,
        Option("--conversion", help="Hang a list's nuclei on its first, as GUM does, or on the list's head."),
    ] = Conversion.LI,
    text: options.Text = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    lines: options.Lines = False,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Find the discourse (RST) tree of each English document."""
    from docstrata.config.workspace import find_parser_weights
    from docstrata.corpus.tables import TableOptions, open_documents
    from docstrata.discourse.parser import Parser
    from docstrata.members.encoder.for_parser import with_encoder
    from docstrata.system.outputs import require_replaceable
    from docstrata.system.runtime import choose_device

    if output_format is Format.RS3 and conversion is not Conversion.LI:
        raise UserError("rs3 holds no dependencies; leave out --conversion, or give --format rsd or json")
    for output in _earlier_outputs(out, output_format):
        require_replaceable(output, "parse", file, force)
    table_options = TableOptions(text=tuple(text or ()), sheet=sheet, encoding=encoding, lines=lines)
    with open_documents(file, table_options, labels="ignored") as documents:
        asked = None if weights is None else str(weights)
        weights_file = with_encoder(find_parser_weights(asked, Path()))
        chosen_device = choose_device(device)
        parser = Parser.load(weights_file, chosen_device)
        batches = _with_tokens(documents.batches(), on_gpu=chosen_device.type != "cpu")
        _write(_render(batches, parser, output_format, conversion), output_format, out, file, force)


def _earlier_outputs(out: Path | None, output_format: Format) -> list[Path]:
    """List the files that this run may replace."""
    if out is None:
        return []
    if out.is_dir():
        return [path for path in out.glob(f"*.{output_format}") if path.stem.isdecimal()]
    return [out]


def _with_tokens(batches: Iterator["pa.Table"], on_gpu: bool) -> Iterator[tuple["pa.Table", "pa.Table"]]:
    """Workers tokenize a long file while a GPU parses it. On a CPU, the parser's threads have the cores."""
    from docstrata.system.streams import CHARACTERS_ALONE, first_batches, with_results
    from docstrata.text.tokenize import tokenize_column

    tokenized_here = batches
    if on_gpu:
        tokenized_here = first_batches(batches, CHARACTERS_ALONE)
    for batch in tokenized_here:
        yield batch, tokenize_column(batch)
    yield from with_results(lambda: tokenize_column, batches)


def _render(
    batches: Iterator[tuple["pa.Table", "pa.Table"]],
    parser: "Parser",
    output_format: Format,
    conversion: Conversion,
) -> Iterator[tuple[int, bytes]]:
    """Yield each document's row number and its tree, as it is to be written."""
    from docstrata.discourse.formats import ParsedText, to_json, to_rs3, to_rsd

    has_warned = False
    for batch, tokens in batches:
        texts = [text or "" for text in batch["text"].to_pylist()]
        if not has_warned:
            has_warned = _warn_unless_english(texts)
        columns = (batch["row"].to_pylist(), texts, tokens["starts"], tokens["ends"], parser.trees(tokens))
        for row, text, starts, ends, tree in zip(*columns, strict=True):
            parsed = ParsedText.align(text, starts.as_py(), ends.as_py(), tree)
            if output_format is Format.JSON:
                content = to_json(parsed, row, conversion)
            elif output_format is Format.RS3:
                content = to_rs3(parsed)
            else:
                content = to_rsd(parsed, conversion)
            yield row, content.encode()


def _warn_unless_english(texts: list[str]) -> bool:
    from docstrata.text.language import detect
    from docstrata.text.language_codes import MIXED, language_name

    stride = len(texts) // _SAMPLED_TEXTS + 1
    found = detect(texts[::stride])
    if found.code == "en":
        return False
    subject = "the text"
    codes = [found.code]
    if found.code == MIXED:
        subject = "some of the text"
        codes = [code for code in found.counts if code != "en"][:3]
    log.warning(
        "%s is in %s, but the parser knows only English, so its trees will be wrong; translate it first",
        subject,
        ", ".join(map(language_name, codes)) or "other languages",
    )
    return True


def _write(
    results: Iterator[tuple[int, bytes]], output_format: Format, out: Path | None, source: Path, force: bool
) -> None:
    from docstrata.system.outputs import guarded_output
    from docstrata.system.storage import replacing, write_bytes

    first_two = list(islice(results, 2))
    results = chain(first_two, results)
    needs_folder = output_format is Format.RS3 and len(first_two) > 1
    if needs_folder and (out is None or out.is_file() or out.suffix == ".rs3"):
        raise UserError("an rs3 file holds one document and the input has several; name a folder with --out")

    if out is not None and output_format is not Format.JSON and (needs_folder or out.is_dir()):
        out.mkdir(parents=True, exist_ok=True)
        for row, content in results:
            path = out / f"{row}.{output_format}"
            with guarded_output(path, "parse", source, force):
                write_bytes(path, content)
        return
    if out is None:
        _write_together(results, output_format, sys.stdout.buffer)
        return
    with guarded_output(out, "parse", source, force), replacing(out) as scratch, scratch.open("wb") as stream:
        _write_together(results, output_format, stream)


def _write_together(results: Iterator[tuple[int, bytes]], output_format: Format, stream: IO[bytes]) -> None:
    for index, (_, content) in enumerate(results):
        if index and output_format is Format.RSD:
            stream.write(b"\n")  # an empty line parts two documents
        stream.write(content)
