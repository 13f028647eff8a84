"""A model as it stands before training, put together from the earlier steps' files."""

import copy

import pyarrow.compute as pc
import torch

from docstrata.config.sections import ModelSettings, ParseSettings, TokenizeSettings, VocabSettings
from docstrata.config.workspace import Workspace
from docstrata.discourse.weights import CREDIT
from docstrata.members.ngram_model import NgramModel
from docstrata.models.characters import one_hot_vectors
from docstrata.models.network import Network, standardise, standardising_terms
from docstrata.models.transformer import Transformer
from docstrata.stack.folder import Description, TrainedModel
from docstrata.system.storage import read_json, read_table
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.subwords import Subwords
from docstrata.text.vocabulary import Vocabulary

# From this much text on, `auto` trusts fastText's vectors enough to freeze them.
TOKENS_TO_FREEZE = 3_000_000


def describe(work: Workspace, classes: list[str], model: ModelSettings) -> Description:
    source, parse = read_json(work.data / "source.json"), work.settings("train", ParseSettings)
    return Description(
        labels=classes,
        temperature=1.0,
        text_columns=source["text_columns"],
        label_column=source["label_column"],
        tokenize=work.settings("train", TokenizeSettings),
        trees=parse.trees,
        vocab=work.settings("train", VocabSettings),
        model=model,
        parser_credit=CREDIT if parse.trees != "none" and parse.weights is None else None,
    )


def untrained_model(work: Workspace, classes: list[str], device: torch.device) -> TrainedModel:
    """Its weights are drawn from torch's generator."""
    vocabulary = Vocabulary.load(work.table("vocabulary"), work.settings("train", VocabSettings))
    table = read_table(work.table("vectors"))
    vectors = torch.tensor(pc.list_flatten(table["vector"]).to_numpy()).view(len(vocabulary), -1)
    source = table.schema.metadata[b"source"].decode()
    settings = _settle_vectors(work.settings("train", ModelSettings), source, vocabulary.n_tokens)
    if settings.units == "characters":
        vectors = one_hot_vectors()

    def stored(name: str) -> bytes:
        return work.arrays(name).read_bytes()

    subwords = Subwords.from_bytes(stored("subwords")) if settings.subword_vectors else None
    if settings.standardise_vectors:
        subwords = subwords and subwords.rescaled(*map(torch.Tensor.numpy, standardising_terms(vectors)))
        vectors = standardise(vectors)
    vectors = vectors.to(device)
    transformer = Transformer.from_bytes(stored("transformer")) if settings.transformer else None
    # What is frozen, the networks share.
    network, *others = (
        Network(
            settings,
            vectors if settings.freeze_vectors else vectors.clone(),
            len(classes),
            copy.deepcopy(transformer) if settings.tune_transformer else transformer,
        ).to(device)
        for _ in range(settings.members)
    )
    parse = work.settings("train", ParseSettings)
    return TrainedModel(
        describe(work, classes, settings),
        network,
        vocabulary,
        None if parse.trees == "none" else work.parser_weights(parse).read_bytes(),
        others,
        NgramModel.from_bytes(stored("ngrams")) if settings.fusion else None,
        subwords,
        ParagraphVectors.from_bytes(stored("paragraphs"), vocabulary) if settings.paragraph_vector else None,
    )


def _settle_vectors(model: ModelSettings, source: str, n_tokens: int) -> ModelSettings:
    """Resolve `pretrained` and `auto`. Vectors that were not learned from text are only a start."""
    pretrained = source in ("fasttext", "file")
    meanings = {
        "pretrained": pretrained,
        "auto": pretrained and (source == "file" or n_tokens >= TOKENS_TO_FREEZE),
    }
    chosen = model.model_dump(include={"standardise_vectors", "freeze_vectors"})
    return model.model_copy(update={key: meanings.get(value, value) for key, value in chosen.items()})
