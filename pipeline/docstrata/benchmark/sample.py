"""Find the parsed documents on which `docstrata bench` times the networks."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from docstrata.config.resolve import resolve
from docstrata.config.sections import Settings
from docstrata.config.workspace import Workspace
from docstrata.members.inputs.encoding import EncodedDocuments, encode
from docstrata.system.errors import UserError
from docstrata.system.storage import read_selected, read_shards
from docstrata.text.vocabulary import Vocabulary


def encoded_samples(
    presets: Sequence[Settings], data: Path | None, n_documents: int
) -> list[tuple[EncodedDocuments, int]]:
    """Return the same documents as each preset reads them, with the size of its vocabulary."""
    with tempfile.TemporaryDirectory() as folder:
        data = data or prepare_default_data(Path(folder), n_documents)
        tokens, trees = draw_sample(data, n_documents)
        vocabularies = {
            rule: Vocabulary.build(read_shards(data / "tokens.parquet", ["words"]), rule)
            for rule in {settings.vocab for settings in presets}
        }
    samples = []
    for settings in presets:
        vocabulary = vocabularies[settings.vocab]
        samples.append((encode(tokens, trees, vocabulary, settings.model), len(vocabulary)))
    return samples


def prepare_default_data(folder: Path, n_documents: int) -> Path:
    """Tokenize all the default data, parse the documents to be timed, and return their folder."""
    from docstrata.steps import download, parse, plan, tokenize  # only here are spaCy and polars needed

    work = Workspace(folder, folder)
    plan.run(work, resolve({"data.sample": n_documents, "data.unlabelled": True}))
    for step in (download, tokenize, parse):
        step.run(work)
    return work.data


def draw_sample(data: Path, n_documents: int) -> tuple[pa.Table, pa.Table]:
    """Return the tokens and the trees of a seeded random sample of the parsed documents."""
    tokens_file = data / "tokens.parquet"
    trees_file = data / "trees.parquet"
    if not (tokens_file.is_file() and trees_file.is_file()):
        raise UserError(
            f"{data} lacks tokens.parquet or trees.parquet; give the data folder of a finished run"
        )
    heads = pq.read_table(trees_file, columns=["heads"])["heads"]
    parsed = np.flatnonzero(pc.list_value_length(heads).to_numpy())
    if len(parsed) < n_documents:
        raise UserError(
            f"{data} has {len(parsed)} parsed documents, not {n_documents}; lower --batches, or parse more"
        )
    drawn = np.random.default_rng(0).choice(parsed, n_documents, replace=False)
    is_drawn = np.isin(np.arange(len(heads)), drawn)
    tokens = pa.concat_tables(read_selected(tokens_file, is_drawn))
    trees = pa.concat_tables(read_selected(trees_file, is_drawn))
    return tokens, trees
