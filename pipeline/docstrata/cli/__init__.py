"""This package is the command line. A command imports the library late, so that --help is quick."""

from typing import Annotated

import typer

from docstrata.cli import (
    bench,
    calibrate,
    compare,
    evaluate,
    experiments,
    explain,
    init,
    inspect,
    label,
    parse,
    predict,
    repeat,
    review,
    serve,
    suggest,
    train,
    ui,
)
from docstrata.system.console import command_line
from docstrata.system.version import VERSION

app = typer.Typer(
    help="Train document classifiers that read a document's structure, and see what decided each prediction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    inspect.inspect,
    label.label,
    train.train,
    evaluate.evaluate,
    calibrate.calibrate,
    predict.predict,
    explain.explain,
    review.review,
    suggest.suggest,
    serve.serve,
    repeat.repeat,
    compare.compare,
    parse.parse,
    init.init,
    experiments.experiments,
    ui.ui,
    bench.bench,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        print(f"docstrata {VERSION}")
        raise typer.Exit


def main() -> None:
    """Run the command that the process's arguments name, and exit with its status."""
    with command_line():
        app()
