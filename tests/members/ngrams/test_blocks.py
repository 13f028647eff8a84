"""The linear models on a corpus that is too large for one block, from a file sorted by its labels."""

from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from docstrata.config.resolve import resolve
from docstrata.corpus.parts import Parts
from docstrata.members.inputs import blocks
from docstrata.members.ngrams.model import NgramModel
from docstrata.steps import baseline, ngrams
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.schemas import TEST, TRAIN
from docstrata.system.storage import read_selected
from tests.corpora import write_csv

SIZES = {"ant": 560, "bee": 330, "cow": 230, "doe": 2}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Of its three shards, the last holds no validation or test document."""
    names = [name for name, size in SIZES.items() for _ in range(size)]
    parts = [
        {0: "test", 1: "dev"}.get(row % 8, "train") if row < 1000 else "train" for row in range(len(names))
    ]
    rows = [(f"a {name} saw n{row}", name, parts[row]) for row, name in enumerate(names)]
    path = write_csv(tmp_path_factory.mktemp("sorted") / "sorted.csv", ["text", "label", "part"], rows)
    with open_runner(resolve({"data.name": "file", "data.path": str(path), "data.split": "part"})) as runner:
        runner.run("split")
        runner.run("tokenize")
        yield runner.work


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_TOKENS", 1000)


def test_each_block_is_a_fair_sample_with_its_own_labels(work):
    parts, seen = Parts(work), Counter()
    dealt = list(blocks.training_blocks(work, parts))
    assert len(dealt) == 4 and not list(work.data.glob(".blocks-*"))
    for shards, labels in dealt:
        documents = [words for shard in shards for words in shard["words"].to_pylist()]
        assert [words[1] for words in documents] == [list(SIZES)[label] for label in labels]
        assert np.abs(np.bincount(labels) - np.bincount(parts.class_indices(TRAIN)) / 4)[:3].max() < 1
        seen.update((words[1], words[3]) for words in documents)
    assert len(seen) == parts.rows(TRAIN).sum()
    assert all(count == (4 if name == "doe" else 1) for (name, _), count in seen.items())


def test_both_linear_models_learn_every_class_from_blocks(work):
    parts = Parts(work)
    baseline.run(work)
    assert pq.read_table(work.table("baselines"))["nbsvm"].to_pylist() == parts.labels(TEST)
    ngrams.run(work)
    model = NgramModel.from_bytes(work.arrays("ngrams").read_bytes())
    scores = model.scores(read_selected(work.table("tokens"), parts.rows(TEST)))
    assert scores.argmax(1).tolist() == parts.class_indices(TEST).tolist()
