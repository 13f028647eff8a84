"""The encoder's head: against scikit-learn, out of fold, and as something to hand over."""

import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from sklearn.kernel_ridge import KernelRidge as ExactKernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import KernelCenterer

from docstrata.members.encoder import head_fitting, landmarks, stored
from docstrata.members.encoder.head import Head, unit
from docstrata.members.encoder.head_fitting import Examples, fit_head, taught_head
from docstrata.members.encoder.kernel_ridge import KernelRidge
from docstrata.members.encoder.stored import View
from docstrata.members.lessons import Lesson
from docstrata.targets import OneLabel, SeveralLabels
from docstrata.targets.mixture import Mixture
from docstrata.targets.number import Number

TARGET = OneLabel(["a", "b", "c"])
TRUTH = np.arange(90) % 4 % 3
FOLDS = np.arange(90) % 5 - 1
CENTRES = np.random.default_rng(0).normal(size=(3, 8))
VECTORS = 5 + CENTRES[TRUTH] + 1.5 * np.random.default_rng(1).normal(size=(90, 8))


def fitted(vectors=VECTORS, truth=TRUTH, target=TARGET, names=None, copy_sets=None, strata=None, **options):
    rows = np.arange(len(truth))
    if names is None:
        names = np.ones((len(target.labels), vectors.shape[1]))
    if copy_sets is None:
        copy_sets = rows
    if strata is None:
        strata = truth
    return fit_head(
        View(vectors, names), Examples(target, truth, rows % 5 - 1, strata, copy_sets), **options
    )[:2]


def test_with_every_document_as_a_landmark_it_is_kernel_ridge_regression():
    directions = unit(VECTORS - VECTORS[:60].mean(0))
    known = directions[:60]
    regressands = np.eye(3)[TRUTH[:60]]
    regression = KernelRidge([(known[:7], regressands[:7]), (known[7:], regressands[7:])], np.zeros(8), known)
    [head] = regression.heads([0.25])

    kernel = np.exp(3 * (directions @ known.T - 1))
    kernel = KernelCenterer().fit(kernel[:60]).transform(kernel)
    exact = ExactKernelRidge(0.25, kernel="precomputed").fit(kernel[:60], regressands - regressands.mean(0))
    np.testing.assert_allclose(head.scores(directions), exact.predict(kernel), atol=5e-3)


def test_many_classes_do_not_mask_each_other():
    random = np.random.default_rng(0)
    truth = random.integers(40, size=1600)
    vectors = random.normal(size=(40, 10))[truth] + 0.4 * random.normal(size=(1600, 10))
    head, _ = fitted(vectors[:600], truth[:600], OneLabel.numbered(40))
    linear = RidgeClassifier().fit(vectors[:600], truth[:600]).score(vectors[600:], truth[600:])
    assert linear < 0.85 and np.mean(head.scores(vectors[600:]).argmax(1) == truth[600:]) > 0.95


def test_a_folds_scores_depend_on_neither_its_labels_nor_its_other_documents(monkeypatch):
    # The few weights that all the folds choose together are held fixed.
    monkeypatch.setattr(head_fitting, "PENALTIES", (0.1,))
    monkeypatch.setattr(OneLabel, "calibrate", lambda _, scores, *rest, **named: even(len(scores)))
    rows = np.flatnonzero(FOLDS == 2)
    truth = TRUTH.copy()
    truth[rows] = np.roll(TRUTH[rows], 1)
    vectors = VECTORS.copy()
    vectors[rows[1:]] *= -1
    _, before = fitted(names=CENTRES)
    _, after = fitted(vectors, truth, names=CENTRES)
    first = np.flatnonzero(FOLDS[FOLDS >= 0] == 2)[0]
    np.testing.assert_allclose(after[first], before[first], atol=1e-9)
    assert not np.allclose(after[0], before[0])


def even(n_parts):
    return Mixture(scales=[1] * n_parts, biases=[0], shares=[1 / n_parts] * n_parts)


def test_an_encoder_that_saw_the_labels_is_judged_by_ones_that_did_not():
    noise = View(np.random.default_rng(2).normal(size=(90, 8)), np.ones((3, 8)))
    _, held_out = fitted(CENTRES[TRUTH] + 0.1 * VECTORS, fold_views=dict.fromkeys(range(4), noise))
    assert np.mean(held_out.argmax(1) == TRUTH[FOLDS >= 0]) < 0.6


@pytest.mark.parametrize("target", [TARGET, Number(["value"])])
def test_the_scores_split_exactly_and_survive_a_file(target):
    truth = TRUTH if target is TARGET else np.sin(VECTORS[:, 0]) + VECTORS[:, 7] - 5
    head, _ = fitted(truth=truth, target=target, strata=TRUTH)
    head = Head.from_bytes(head.to_bytes())
    assert head.landmarks.shape[0] == target.encoder_layers and head.landmark_weights.any()
    split = [(vector - head.centre) @ head.linear_weights(vector) for vector in VECTORS]
    np.testing.assert_allclose(split + head.biases, head.scores(VECTORS), atol=1e-6)
    np.testing.assert_allclose(head.scaled(0.5).scores(VECTORS), head.scores(VECTORS) / 2)
    np.testing.assert_array_equal(head.scores(np.zeros((1, 8)))[0], head.biases)


def test_a_stored_linear_head_keeps_its_answers():
    arrays = {"centre": np.full(8, 5.0), "weights": CENTRES.T.copy(), "biases": np.arange(3.0)}
    data = safetensors.numpy.save(arrays)
    head = Head.from_bytes(data)
    np.testing.assert_allclose(head.scores(VECTORS), (VECTORS - 5) @ CENTRES.T + [0, 1, 2])
    assert head.to_bytes() == data


def test_misleading_names_are_not_learned_as_examples(monkeypatch):
    monkeypatch.setattr(OneLabel, "calibrate", lambda _, scores, *rest, **named: even(len(scores)))
    right, wrong, also_wrong = (fitted(names=np.roll(CENTRES, shift, 0))[0] for shift in range(3))
    np.testing.assert_array_equal(wrong.landmark_weights, also_wrong.landmark_weights)
    assert not np.allclose(right.landmark_weights, wrong.landmark_weights)


def test_the_labels_names_help_a_small_table_unless_they_mean_nothing():
    random, truth = np.random.default_rng(0), np.arange(3030) % 3
    centres = random.normal(size=(3, 100))
    vectors = centres[truth] + 5 * random.normal(size=(len(truth), 100))

    def accuracy(names):
        head, _ = fitted(vectors[:30], truth[:30], names=names)
        return np.mean(head.scores(vectors[30:]).argmax(1) == truth[30:])

    without = accuracy(np.ones((3, 100)))
    assert accuracy(centres) > without + 0.1 and accuracy(random.normal(size=(3, 100))) > without - 0.04


def test_a_lesson_that_knows_better_prevails():
    random, truth = np.random.default_rng(0), np.arange(1030) % 3
    centres = random.normal(size=(3, 100))
    vectors = 3 + centres[truth] + 5 * random.normal(size=(len(truth), 100))
    biases = -3 * centres.sum(1)
    taught = vectors @ centres.T + biases
    lesson = Lesson(centres.T, biases, *[taught[:30][FOLDS[:30] >= 0]] * 2)
    heads = [fitted(vectors[:30], truth[:30], lesson=given)[0] for given in (None, lesson)]
    alone, helped = (np.mean(head.scores(vectors[30:]).argmax(1) == truth[30:]) for head in heads)
    assert helped > alone + 0.1
    np.testing.assert_allclose(taught_head(View(vectors, centres), lesson).scores(vectors), taught)


def test_no_documents_vector_can_be_made_from_what_is_stored():
    """Classes of one to twelve documents, and two more that hold only copies of one."""
    truth = np.repeat(np.arange(14), [*range(1, 13), 6, 6])
    copy_sets = np.where(truth >= 12, 1000 + truth, np.arange(len(truth)))
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1100, 400))[copy_sets] + 0.01 * random.normal(size=(len(truth), 400))
    head, _ = fitted(vectors, truth, OneLabel.numbered(14), copy_sets=copy_sets)
    rows = np.vstack([head.centre, head.weights.T, head.landmarks[0]])
    _, strengths, axes = np.linalg.svd(rows, full_matrices=False)
    within = np.square(unit(vectors) @ axes[strengths > 1e-9].T).sum(1)
    assert len(head.landmarks[0]) == 13 and within.max() < 0.9


def test_a_class_with_one_example_leaves_no_trace_of_its_vector():
    target, truth = OneLabel(["a", "b", "c", "lone"]), np.r_[3, TRUTH[1:]]
    names = np.random.default_rng(2).normal(size=(4, 8))
    other = np.vstack([-VECTORS[0], VECTORS[1:]])
    # The first document is in no fold, so it does not even take part in weighing the head's parts.
    first, second = (fitted(vectors, truth, target, names)[0] for vectors in (VECTORS, other))
    assert first.to_bytes() == second.to_bytes()
    assert np.corrcoef(first.weights[:, 3], names[3] - names.mean(0))[0, 1] > 0.999


def test_a_tag_with_one_example_is_not_regressed_but_its_document_teaches_its_other_tags():
    target = SeveralLabels(["a", "b", "c", "lone"])
    truth = np.column_stack([np.eye(3, dtype=bool)[TRUTH], np.arange(90) == 0])
    head, _ = fitted(truth=truth, target=target, strata=TRUTH)
    assert not head.weights[:, 3].any() and head.weights[:, :3].all()
    np.testing.assert_allclose(head.centre, VECTORS.mean(0))


def test_a_large_corpus_is_not_held_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(stored, "MOST_VALUES_IN_MEMORY", 0)
    monkeypatch.setattr(landmarks, "MOST_LANDMARKS", 20)
    monkeypatch.setattr(head_fitting, "MOST_GROUPED", 500)
    rows = np.arange(60_000)
    random = np.random.default_rng(0)
    shards = (random.normal(size=(1000, 128)) + rows[:1000, None] % 2 for _ in range(60))
    examples = Examples(OneLabel.numbered(2), rows % 2, np.where(rows < 100, 0, -1), rows % 2, rows)
    fitted()  # this imports what fitting needs
    tracemalloc.start()
    vectors = stored.joined(shards, (len(rows), 128), tmp_path)
    head, held_out, _ = fit_head(View(vectors, np.ones((2, 128))), examples)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < vectors.nbytes / 2 and len(head.landmarks[0]) <= 20
    assert (held_out.argmax(1) == rows[:100] % 2).all()
