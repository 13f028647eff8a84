"""Which members run, and on how much. It ignores the split and the seeds, so their runs share it."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.keys import keys_read_by
from docstrata.config.sections import EmbedSettings, ModelSettings, Overrides, SplitSettings, TrainSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.members.encoder.reading import Encoder, spelt_out
from docstrata.steps.budgeting.costs import Costs, Machine, Sizes
from docstrata.steps.budgeting.decisions import Budget, duration
from docstrata.system.runtime import choose_device
from docstrata.system.schemas import TEST
from docstrata.system.storage import (
    count_tokens,
    read_json,
    read_selected,
    read_shards,
    read_table,
    write_json,
)
from docstrata.targets import TARGETS

SAMPLED_DOCUMENTS = 500  # whose pieces are counted
# dvc.yaml lists these steps' decisions. Each is told only of the keys that it reads.
INFORMED_STEPS = ("parse", "embed", "ngrams", "baseline", "train", "report")

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    model, train = work.settings("budget", ModelSettings), work.settings("budget", TrainSettings)
    export, decided = read_json(work.fetched)["export"], Overrides()
    if not model.recipe and (export or model.network == "auto" or train.time != "auto"):
        decided = _decide(
            work, model if export else model.model_copy(update={"encoder": "none"}), train, export
        )
    for step in INFORMED_STEPS:
        keys = keys_read_by(step)
        write_json(work.decisions(step), {key: value for key, value in decided.items() if key in keys})
    has_network = decided.get("model.network", model.network)
    write_json(work.decisions("vocab"), {} if has_network else {"model.network": False})
    missing = read_json(work.fetched).get("missing_encoder")
    write_json(work.decisions("evaluate"), {"fetch.missing_encoder": missing} if missing else {})
    limit = decided.get("model.encoder_pieces")
    write_json(work.decisions("encode"), {"export": export, "most_pieces": limit} if limit else {})


def _decide(work: Workspace, model: ModelSettings, train: TrainSettings, export: str | None) -> Overrides:
    documents = read_table(work.table("documents"), ["label", "part"])
    labelled = pc.is_valid(documents["label"]).to_numpy()
    encoder, sample = None, []
    if export:
        encoder, stride = Encoder.from_folder(work.export), -(-labelled.sum() // SAMPLED_DOCUMENTS)
        shards = read_selected(work.table("tokens"), labelled & (labelled.cumsum() % stride == 0))
        sample = [encoder.windows(each.text) for shard in shards for each in spelt_out(shard)]
    pieces = [sum(len(window.ends) for window in document) for document in sample]
    windows = [window.pieces for document in sample for window in document]
    machine = Machine() if train.time == "auto" else Machine.measured(encoder, windows)
    embed = work.settings("budget", EmbedSettings) if "embed" in work.planned("budget") else EmbedSettings()
    has_gpu = encoder is not None and choose_device().type == "cuda"
    budget = Budget(Costs(_sizes(work, documents, pieces), machine), model, train, embed, has_gpu)
    budget.settle()
    for note in budget.notes():
        log.info("%s", note)
    if train.time != "auto" and budget.spent > train.time:
        log.warning(
            "the budget cannot be kept: the least that these settings allow is about %s",
            duration(budget.spent),
        )
    return budget.decided


def _sizes(work: Workspace, documents: pa.Table, pieces: list[int]) -> Sizes:
    split, labels = work.settings("budget", SplitSettings), documents["label"].drop_null()
    given = documents.filter(pc.is_valid(documents["label"]))["part"].to_pylist().count(TEST)
    test = given or round(split.test * len(labels))
    words = count_tokens(read_shards(work.table("tokens"), ["starts"]))
    return Sizes(
        labelled=len(labels),
        train=max(round((len(labels) - test) * (1 - split.validation)), 1),
        test=test,
        unlabelled=len(documents) - len(labels),
        labels=len(TARGETS[stored_target(work.table("documents"))].names(labels.unique().to_pylist())),
        words=words / len(documents),
        pieces=np.array(pieces),
    )
