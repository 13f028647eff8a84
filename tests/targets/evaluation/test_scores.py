import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from docstrata.targets.calibration import fit_temperature
from docstrata.targets.evaluation.calibration import Reliability
from docstrata.targets.evaluation.scores import score


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, predicted = (
        random.choice(["a", "b", "new"], 60).tolist(),
        random.choice(["a", "b", "c"], 60).tolist(),
    )
    scores, names = score(truth, predicted, ["a", "b", "c", "unused"]), ["a", "b", "c", "unused", "new"]
    assert scores.accuracy == metrics.accuracy_score(truth, predicted)
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert scores.confusion == metrics.confusion_matrix(truth, predicted, labels=names).tolist()
    expected = metrics.precision_recall_fscore_support(truth, predicted, labels=names, zero_division=0)
    np.testing.assert_allclose(
        [list(vars(scores.classes[name]).values()) for name in names], np.transpose(expected)
    )
    interval = binomtest(round(60 * scores.accuracy), 60).proportion_ci(method="wilson")
    assert (scores.ci_low, scores.ci_high) == pytest.approx(interval)


def test_temperature_undoes_a_known_overconfidence():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 3))
    labels = random.multinomial(1, softmax(logits, axis=1)).argmax(1)
    temperature = fit_temperature(3 * logits, labels)
    assert temperature == pytest.approx(3, rel=0.03)
    raw, scaled = (
        Reliability.of(softmax(3 * logits / t, axis=1).max(1), logits.argmax(1) == labels)
        for t in (1, temperature)
    )
    assert scaled.expected_error < 0.01 < 0.1 < raw.expected_error


def test_eight_right_answers_do_not_earn_certainty():
    logits = np.array([[1.0, -1.0]] * 8)
    assert softmax(logits / fit_temperature(logits, np.zeros(8, dtype=int)), axis=1)[0, 0] == pytest.approx(
        0.9, abs=1e-3
    )
