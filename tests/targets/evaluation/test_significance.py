from math import comb

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from docstrata.system.errors import UserError
from docstrata.targets.evaluation.significance import Correctness, paired_test


def runs(*seeds):
    return Correctness(np.array(seeds, dtype=bool), "same")


def test_mcnemar_and_its_interval_match_the_formulas():
    # 794 agree on yes and 570 on no, 150 change one way and 86 the other.
    first, second = runs([1] * 944 + [0] * 656), runs([1] * 794 + [0] * 150 + [1] * 86 + [0] * 570)
    result = paired_test(first, second)
    assert result.p_value == pytest.approx(2 * sum(comb(236, k) for k in range(87)) / 2**236)
    b, c, n = 150.5, 86.5, 1602
    radius = 1.959964 * (b + c - (b - c) ** 2 / n) ** 0.5 / n
    assert (result.ci_low, result.ci_high) == pytest.approx(((b - c) / n - radius, (b - c) / n + radius))
    assert (result.difference, result.first_better, result.second_better) == (0.04, 150, 86)
    assert paired_test(first, first).p_value == 1


def test_copies_of_a_seed_add_no_evidence():
    a, b = np.random.default_rng(0).random((2, 200)) < [[0.8], [0.7]]
    assert paired_test(runs(a, a, a), runs(b, b)) == paired_test(runs(a), runs(b))
    wilson = stats.binomtest(int(a.sum()), 200).proportion_ci(method="wilson")
    assert runs(a, a, a).interval() == runs(a).interval() == pytest.approx(wilson)


def test_seeds_are_averaged_per_document():
    random = np.random.default_rng(0)
    ease = random.beta(2, 0.5, 2000)
    a, b = random.random((5, 2000)) < ease, random.random((2, 2000)) < 0.97 * ease
    result, expected = paired_test(runs(*a), runs(*b)), stats.ttest_rel(a.mean(0), b.mean(0))
    assert result.p_value == pytest.approx(expected.pvalue)
    assert (result.ci_low, result.ci_high) == pytest.approx(expected.confidence_interval())
    resampled = stats.bootstrap([a.mean(0)], np.mean, n_resamples=2000, method="percentile", random_state=0)
    assert runs(*a).interval() == pytest.approx(resampled.confidence_interval, abs=0.0015)


def test_documents_are_paired_by_id_and_survive_packing():
    table = pa.table({"id": list("cab"), "true_label": list("xyx"), "label": list("xyy")})
    stored = Correctness.unpack(Correctness.of(table).pack())
    assert stored.right.tolist() == [[True, False, True]]
    assert paired_test(stored, Correctness.of(table.take([2, 0, 1]))).first_better == 0
    for other in (table.slice(1), table.set_column(1, "true_label", [list("xxx")])):
        with pytest.raises(UserError, match="same documents"):
            paired_test(stored, Correctness.of(other))
