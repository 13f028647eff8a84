"""Find a discourse tree for each document that a network will read. Folds share this step."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from docstrata.config.sections import ParseSettings
from docstrata.config.timing import timed
from docstrata.config.workspace import Workspace
from docstrata.discourse.selection import rows_to_read, with_unread_rows
from docstrata.discourse.trivial import reshaped
from docstrata.members.encoder.for_parser import with_encoder
from docstrata.system.cluster import Shipped
from docstrata.system.errors import UserError
from docstrata.system.parallel import map_shards
from docstrata.system.runtime import choose_device, reuse_freed_memory
from docstrata.system.schemas import TREES
from docstrata.system.storage import read_selected, table_writer
from docstrata.text.language_codes import language_name

log = logging.getLogger(__name__)


@timed("network")
def run(work: Workspace) -> None:
    """Write a row of trees for each document, or an empty table for a model that reads none."""
    plan = work.read_plan("parse")
    settings = plan.parse
    with table_writer(work.table("trees"), TREES) as write:
        if settings.trees == "none":
            return
        language = plan.tokenize.language
        if language != "en":
            raise UserError(
                "this model reads trees, and the parser knows only English, but the texts are in "
                f"{language_name(language)}; set model.name=strata or han, or if they are English, "
                "--language en"
            )
        rows = rows_to_read(work, settings)
        device = choose_device()
        weights = Shipped(with_encoder(work.parser_weights(settings)))
        function = partial(parse_shard, weights, settings, str(device))
        shards = read_selected(work.table("tokens"), rows)
        in_process = device.type != "cpu"  # workers would compete for the one GPU
        parsed = map_shards(function, shards, int(rows.sum()), "parse", in_process, work.state)
        if settings.path is not None:
            parsed = _with_given_trees(work, settings, rows, parsed)
        for trees in with_unread_rows(parsed, rows):
            write(trees)


def _with_given_trees(
    work: Workspace, settings: ParseSettings, rows: np.ndarray, parsed: Iterable[pa.Table]
) -> Iterator[pa.Table]:
    """Yield the user's tree for each document that has one, in place of the parser's."""
    from docstrata.discourse.reading import read_trees

    assert settings.path is not None
    documents = read_selected(work.table("documents"), rows, ["id"])
    tokens = read_selected(work.table("tokens"), rows, ["words"])
    given = read_trees(work.locate(settings.path), documents, tokens)
    n_given = 0
    for given_trees, parsed_trees in zip(given, parsed, strict=True):
        n_given += len(given_trees) - given_trees.count(None)
        pairs = zip(given_trees, parsed_trees.to_pylist(), strict=True)
        chosen = [given_tree or parsed_tree for given_tree, parsed_tree in pairs]
        yield reshaped(pa.Table.from_pylist(chosen, TREES), settings.trees, settings.conversion)
    n_parsed = rows.sum() - n_given
    log.info("%s trees are from %s, and %s from the parser", f"{n_given:,}", settings.path, f"{n_parsed:,}")


def parse_shard(weights: Path | Shipped, settings: ParseSettings, device: str, tokens: pa.Table) -> pa.Table:
    """Parse a shard of tokens in whichever process runs it, and give the trees the shape asked for."""
    from docstrata.discourse.parser import Parser

    reuse_freed_memory()
    path = weights if isinstance(weights, Path) else weights.local()
    parser = Parser.load(path, device)
    return reshaped(parser.parse(tokens), settings.trees, settings.conversion)
