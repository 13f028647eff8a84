import json

import pyarrow.parquet as pq
import pytest
import torch
from torch import nn

from docstrata.benchmark import costs
from docstrata.benchmark.costs import Ledger
from docstrata.benchmark.padded import PaddedBackend
from docstrata.discourse.parser import Parser
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.text.tokenize import tokenize
from tests.corpora import reviews


@pytest.mark.parametrize("by_length", [True, False])
def test_the_padded_baseline_does_the_same_work(by_length):
    torch.manual_seed(0)
    segments, rows = Segments.of_lengths([3, 0, 20, 1, 7, 6]), Rows(torch.randn(37, 4))
    rnn, layer = nn.LSTM(4, 3, bidirectional=True), nn.Conv1d(4, 3, 4, dilation=2)
    results = [
        (
            backend.recur(rnn, rows, segments)[:, :3],
            backend.convolve(layer, rows, segments, True),
            backend.convolve(layer, rows, segments, False),
        )
        for backend in (PaddedBackend(by_length), ReferenceBackend())
    ]
    torch.testing.assert_close(*results)


def test_the_ledger_counts_products_and_live_bytes():
    left, right = torch.ones(10, 20), torch.ones(20, 30)
    with Ledger() as ledger:
        for _ in range(3):
            (left @ right).addmm_(left, right)
    assert (ledger.flops, ledger.peak_bytes) == (6 * 2 * 10 * 20 * 30, 10 * 30 * 4)


def test_the_ledger_counts_the_kernels_products_as_it_does_torchs():
    segments, layer = Segments.of_lengths([4, 6]), nn.Conv1d(20, 30, 1)
    rows = Rows(torch.ones(10, 20, requires_grad=True))
    with Ledger() as ledger:
        CpuBackend().convolve(layer, rows, segments, True).sum().backward()
    assert ledger.flops == 3 * 2 * 10 * 20 * 30


def test_each_modes_floor_is_taken_at_its_own_precision(monkeypatch):
    monkeypatch.setattr(costs, "best_flops_per_second", lambda _: torch.backends.cuda.matmul.allow_tf32)
    assert costs.product_rates(torch.device("cuda")) == {"train": True, "predict": False}


def test_bench_runs_from_parquet_files(tmp_path, cli):
    assert "lacks tokens.parquet" in cli("bench", "--data", tmp_path).err
    tokens = tokenize(reviews(64)[0])
    pq.write_table(tokens, tmp_path / "tokens.parquet")
    pq.write_table(Parser.load(SHIPPED_WEIGHTS).parse(tokens), tmp_path / "trees.parquet")
    rows = json.loads(
        cli(
            "bench",
            "--json",
            "--data",
            tmp_path,
            "--batches",
            1,
            "--model",
            "strata",
            "--device",
            "cpu",
        ).out
    )
    assert [(row["model"], row["mode"], row["device"]) for row in rows] == [
        ("strata", mode, "cpu") for mode in ("train", "predict")
    ]
    n_tokens = sum(map(len, tokens["words"].to_pylist()))
    for row in rows:
        assert row["tokens_per_s"] * row["ms"] == pytest.approx(1000 * n_tokens)
        assert row["baseline_tokens_per_s"] * row["baseline_ms"] == pytest.approx(1000 * n_tokens)
