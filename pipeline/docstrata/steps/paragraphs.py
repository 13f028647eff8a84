"""A paragraph vector for each document, from a model of the training and unlabelled text."""

from functools import partial

import pyarrow as pa

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.system.parallel import map_shards
from docstrata.system.runtime import worker_count
from docstrata.system.schemas import DOCUMENT_VECTORS, TRAIN, UNLABELLED
from docstrata.system.storage import count_rows, read_selected, read_shards, table_writer, write_bytes
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary

EPOCHS = 10


def run(work: Workspace) -> None:
    """Write the vectors and their model. Both files are empty for a preset that reads neither."""
    settings = work.read_plan("paragraphs")
    width = settings.model.paragraph_vector
    tokens = work.table("tokens")
    with table_writer(work.table("paragraphs"), DOCUMENT_VECTORS) as write:
        if not width:
            write_bytes(work.arrays("paragraphs"), None)
            return
        embed = settings.embed
        vocabulary = Vocabulary.load(work.table("vocabulary"), settings.vocab)
        text = partial(read_selected, tokens, Parts(work).rows(TRAIN, UNLABELLED), ["words"])
        threads = worker_count() if embed.threads == "all" else embed.threads
        model = ParagraphVectors.fit(text, vocabulary, width, EPOCHS, embed.seed, threads)
        write_bytes(work.arrays("paragraphs"), model.to_bytes())
        shards = read_shards(tokens, ["words"])
        for vectors in map_shards(partial(_infer, model), shards, count_rows(tokens), "paragraphs", True):
            write(vectors)


def _infer(model: ParagraphVectors, tokens: pa.Table) -> pa.Table:
    return pa.table([list(model.infer(tokens))], schema=DOCUMENT_VECTORS)
