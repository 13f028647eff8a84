import sys

import pyarrow.parquet as pq
import pytest

from docstrata.system.errors import UserError
from studies.scale import Cost, enlarge, measure, table


def test_the_corpus_has_the_size_and_length_asked_for(tmp_path):
    enlarge(tmp_path / "corpus.parquet", 1100, 30)
    rows = pq.read_table(tmp_path / "corpus.parquet").to_pydict()
    assert len(set(rows["text"])) == 1100 and {len(text.split()) for text in rows["text"]} == {30}
    assert set(rows["label"]) == {"negative", "positive"}


def test_a_failed_stage_gives_no_figure(tmp_path):
    with pytest.raises(UserError, match="failed"):
        measure([sys.executable, "-c", "raise SystemExit(2)"], tmp_path)


def test_a_fixed_cost_is_not_multiplied():
    costs = [{"parse": Cost(60 + 10, 1)}, {"parse": Cost(60 + 100, 2)}]
    assert table(50_000, 500_000, costs).endswith(f"| 70 | 1.00 | 160 | 2.00 | {(60 + 730) / 60:.1f} |")
