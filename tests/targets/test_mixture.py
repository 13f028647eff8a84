import numpy as np
import pytest
import torch
from scipy.special import softmax

from docstrata.targets.mixture import fit_mixture


def noisy_scores(n_documents, strengths, n_labels=3):
    """Under unit Gaussian noise, the best weight for a model is its strength."""
    random = np.random.default_rng(0)
    labels = random.integers(n_labels, size=n_documents)
    return [random.normal(strength * np.eye(n_labels)[labels]) for strength in strengths], labels


def test_the_fit_is_the_optimum_that_autograd_finds():
    (first, second), labels = noisy_scores(40, [1.5, 0.5])
    scores = torch.tensor(np.stack([7 * first + 3, second / 5]))
    spreads = scores.var(2, correction=0).mean(1).sqrt()
    targets = torch.full((40, 3), 1 / 42 / 2).double()
    targets[range(40), labels] = 41 / 42
    logs, biases = (torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in (2, 3))
    search = torch.optim.LBFGS([logs, biases], max_iter=200, line_search_fn="strong_wolfe")

    def logits():
        return torch.einsum("m,mdl->dl", logs.exp() / spreads, scores) + biases

    def cost():
        search.zero_grad()
        departure = logs[0] - logs[1] - np.log(0.25)
        total = torch.nn.functional.cross_entropy(logits(), targets, reduction="sum")
        total = total + departure**2 / (4 * 0.7**2) + biases.square().sum() / (2 * 0.2**2)
        total.backward()
        return total

    search.step(cost)
    mixture = fit_mixture(list(scores.numpy()), labels, (0.25, 1))
    np.testing.assert_allclose(mixture.logits(*scores.numpy()), logits().detach(), atol=5e-3)
    assert mixture.shares == pytest.approx(logs.softmax(0).tolist(), abs=1e-3)


def test_many_documents_give_the_bayes_weights_whatever_the_prior():
    scores, labels = noisy_scores(20_000, [1.5, 0.5])
    assert fit_mixture(scores, labels, (0.05, 1)).scales == pytest.approx([1.5, 0.5], abs=0.05)


@pytest.mark.parametrize("strength", [0, -1])
def test_a_useless_network_gets_little_weight(strength):
    (network, ngrams), labels = noisy_scores(500, [strength, 2])
    mixture = fit_mixture([100 * network, ngrams], labels, (1, 1))
    assert 0 < mixture.shares[0] < 0.1
    assert np.mean(mixture.logits(100 * network, ngrams).argmax(1) == ngrams.argmax(1)) > 0.95


def test_a_few_right_answers_do_not_buy_certainty():
    labels = np.array([0, 1, 0, 1])
    scores = [np.eye(2)[labels], np.zeros((4, 2))]
    chances = softmax(fit_mixture(scores, labels, (1, 1)).logits(*scores), axis=1)
    assert chances[range(4), labels] == pytest.approx(5 / 6, abs=1e-3)
