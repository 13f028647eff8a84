"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docstrata.errors import UserError

File = Annotated[Path, Argument(help="A table, or a folder with a subfolder per label.", show_default=False)]
FileOrText = Annotated[
    Path, Argument(help="A table, a folder, a text file, or - for standard input.", show_default=False)
]
ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A model folder.", show_default=False)]
Text = Annotated[
    list[str] | None, Option("--text", metavar="COL", help="The text column; repeat to join several.")
]
Label = Annotated[str | None, Option("--label", metavar="COL", help="The label column.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="A column that names each document.")]
Split = Annotated[
    str | None, Option("--split", metavar="COL", help="A column of train, validation and test.")
]
Group = Annotated[
    str | None, Option("--group", metavar="COL", help="A column whose groups no split divides.")
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The workbook's sheet.")]
Encoding = Annotated[str | None, Option("--encoding", metavar="NAME", help="The file's text encoding.")]
Lines = Annotated[bool, Option("--lines", help="Read plain text as one document per line.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[
    str | None,
    Option("--device", metavar="NAME", help="cpu, cuda or cuda:N. By default, a GPU if there is one."),
]


def protect_input(file: Path, out: Path | None) -> None:
    if out is not None and out.resolve() == file.resolve():
        raise UserError(f"--out would overwrite the input, {file}; name another path")
