"""Each target's scores, thresholds and intervals, against scikit-learn and scipy."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from docstrata.targets import Number, OneLabel, SeveralLabels
from docstrata.targets.evaluation.significance import Correctness, paired_test

TAGS = SeveralLabels(list("abcd"))


def noisy_tags(seed, size=400, noise=1.0):
    generator = np.random.default_rng(seed)
    truth = generator.random((size, 4)) < [0.5, 0.3, 0.1, 0.05]
    return truth, 2.0 * truth - 1 + noise * generator.normal(size=truth.shape)


def test_scores_of_several_labels():
    truth, logits = noisy_tags(0)
    scores = TAGS.score(TAGS.answers(truth - 0.5), TAGS.answers(logits))
    assert scores.micro_f1 == pytest.approx(metrics.f1_score(truth, logits > 0, average="micro"))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, logits > 0, average="macro"))
    assert scores.exact_match == pytest.approx(metrics.accuracy_score(truth, logits > 0))
    assert TAGS.score(['["a", "new"]'], ['["a"]']).micro_f1 == pytest.approx(2 / 3)


def test_the_interval_and_the_test_of_micro_f1_agree_with_a_bootstrap():
    truth, logits = noisy_tags(0)
    other = logits + np.random.default_rng(1).normal(size=logits.shape) / 2
    cells = {"id": list(map(str, range(400))), "true_label": TAGS.answers(truth - 0.5)}
    first, second = (
        Correctness.of(pa.table(cells | {"label": TAGS.answers(each)}), "label", TAGS)
        for each in (logits, other)
    )
    rows = np.random.default_rng(2).integers(400, size=(2000, 400))
    f1 = [
        2 * (truth & given)[rows].sum((1, 2)) / (1 * truth + given)[rows].sum((1, 2))
        for given in (logits > 0, other > 0)
    ]
    result = paired_test(first, second)
    assert first.interval() == pytest.approx(np.quantile(f1[0], [0.025, 0.975]), abs=0.004)
    assert (result.ci_low, result.ci_high) == pytest.approx(
        np.quantile(f1[0] - f1[1], [0.025, 0.975]), abs=0.004
    )
    assert paired_test(first, first).p_value == 1


def test_calibration_finds_each_labels_true_log_odds():
    truth, scores = noisy_tags(0, 20_000)
    chances = expit(TAGS.calibrate([scores], truth, [1]).logits(scores))
    exact = expit(2 * scores + np.log([1, 3 / 7, 1 / 9, 1 / 19]))
    assert np.abs(chances - exact).mean() < 0.005


def test_the_threshold_follows_held_out_scores():
    truth, scores = noisy_tags(0, 4000, noise=2.0)
    logits = TAGS.calibrate([scores], truth, [1]).logits(scores)
    settled = TAGS.with_decision_rule(logits, truth)
    # Lipton et al. (2014): for calibrated scores, it is half of the best F1.
    assert settled.threshold == pytest.approx(TAGS.validate(logits, truth).score / 2, abs=0.08)
    assert settled.answers(np.full((1, 4), -9.0)) == ["[]"]
    always = TAGS.with_decision_rule(logits[truth.any(1)], truth[truth.any(1)])
    assert always.answers(np.array([[-9.0, -8, -9, -9]])) == ['["b"]']


def test_scores_of_a_number():
    truth, noise = np.random.default_rng(0).normal(size=(2, 200))
    cells, answers = (list(map(str, each)) for each in (truth, truth + noise))
    scores = Number(margins=[-1, 1]).score(cells, answers)
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(truth, truth + noise))
    assert scores.rmse == pytest.approx(metrics.root_mean_squared_error(truth, truth + noise))
    assert scores.pearson == pytest.approx(stats.pearsonr(truth, truth + noise)[0])
    assert scores.coverage == np.mean(np.abs(noise) <= 1)
    assert (scores.ci_low, scores.ci_high) == pytest.approx(
        stats.ttest_1samp(abs(noise), 0).confidence_interval()
    )


def test_intervals_cover_four_in_five_of_skewed_errors_even_from_few():
    errors = np.random.default_rng(0).exponential(size=(400, 120)) - 1
    margins = np.array([Number().with_decision_rule(np.zeros((20, 1)), row[:20]).margins for row in errors])
    assert np.mean((margins[:, :1] <= errors[:, 20:]) & (errors[:, 20:] <= margins[:, 1:])) == pytest.approx(
        0.8, abs=0.02
    )


def test_half_stars_may_have_decimal_commas():
    assert (
        OneLabel(["1", "1,5", "2"]).score(["1", "2"], ["1,5", "2"]).figures()["mean_absolute_error"] == 0.25
    )


def test_ratings_get_an_error_and_a_kappa():
    truth = np.random.default_rng(0).integers(1, 6, 100)
    guesses = (truth + np.random.default_rng(1).integers(-1, 2, 100)).clip(1, 5)
    figures = (
        OneLabel(list("12345")).score(truth.astype(str).tolist(), guesses.astype(str).tolist()).figures()
    )
    assert figures["quadratic_kappa"] == pytest.approx(
        metrics.cohen_kappa_score(truth, guesses, weights="quadratic")
    )
    assert figures["mean_absolute_error"] == pytest.approx(metrics.mean_absolute_error(truth, guesses))
