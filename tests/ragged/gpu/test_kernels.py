"""Each operation of the Triton path equals the reference, in outputs and in all gradients."""

import pytest
import torch
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from docstrata.ragged.batch import Rows
from docstrata.ragged.gpu import recurrence, trials
from docstrata.ragged.gpu.backend import TritonBackend
from docstrata.ragged.gpu.recurrence import GROUP

ON_GPU = torch.cuda.is_available()
# The interpreter takes milliseconds per step, so it gets few and small shapes, and no shrinking.
seeded = settings(
    max_examples=25 if ON_GPU else 3,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)


def shapes(longest, most):
    return st.lists(st.integers(0, longest * (10 if ON_GPU else 1)), min_size=2, max_size=most).filter(any)


@pytest.mark.parametrize("lstm", [False, True])
@seeded
@given(lengths=shapes(4, 6), hidden=st.sampled_from([3, 32, 50, 64]))
@example(lengths=[1, 0, 3, 2] + [1] * GROUP, hidden=50)
def test_recurrence_with_weights_on_chip(device, tolerance, lstm, lengths, hidden):
    assert trials.recurrence_trial(lengths, lstm, hidden).error(TritonBackend(), device) < tolerance


@pytest.mark.parametrize("lstm", [False, True])
def test_recurrence_with_streamed_weights(device, tolerance, lstm):
    # 70 leaves a part-filled tile both across and down.
    assert trials.recurrence_trial([2, 0, 3, 1], lstm, 70).error(TritonBackend(), device) < tolerance


@pytest.mark.parametrize(("lstm", "hidden"), [(False, 50), (True, 3), (True, 64)])
def test_narrow_layers_are_streamed_without_tf32(device, tolerance, monkeypatch, lstm, hidden):
    monkeypatch.setattr(recurrence, "has_tf32", lambda _: False)
    for kernel in ("resident_forward", "resident_backward"):
        monkeypatch.setattr(recurrence, kernel, None)
    assert trials.recurrence_trial([2, 0, 3, 1], lstm, hidden).error(TritonBackend(), device) < tolerance


def test_recurrence_reads_rows_through_an_index(device, tolerance):
    rnn, rows, segments = trials.recurrence_trial([2, 2], False, 4).arguments
    trial = trials.Trial("recur", (rnn, Rows(rows.table, torch.tensor([3, 0, 3, 3])), segments))
    assert trial.error(TritonBackend(), device) < tolerance


@seeded
@given(lengths=shapes(20, 4), width=st.sampled_from([2, 64, 100, 512]))
@example(lengths=[0, 1, 140], width=100)
def test_attention(device, tolerance, lengths, width):
    assert trials.attention_trial(lengths, width).error(TritonBackend(), device) < tolerance


def test_attention_is_a_true_softmax_where_exp_would_overflow(device):
    states, projection, context, segments = trials.attention_trial([40, 3], 100).arguments
    trial = trials.Trial("attend", (states, projection, 500 * context, segments))
    pooled, weights, *gradients = trial.run(TritonBackend(), device, torch.float32)
    scores = projection(states).tanh() @ (500 * context)
    assert scores.max() > 100
    torch.testing.assert_close(weights[:40].cpu(), scores[:40].softmax(0), atol=1e-3, rtol=0)
    assert all(values.isfinite().all() for values in (pooled, *gradients))


@seeded
@given(
    lengths=shapes(12, 5), taps=st.integers(1, 5), dilation=st.sampled_from([1, 2, 32]), causal=st.booleans()
)
@example(lengths=[0, 1, 36, 2], taps=4, dilation=1, causal=False)
@example(lengths=[20, 0, 1, 18], taps=5, dilation=4, causal=True)
def test_convolution(device, tolerance, lengths, taps, dilation, causal):
    assert (
        trials.convolution_trial(lengths, 70, taps, dilation, causal).error(TritonBackend(), device)
        < tolerance
    )


@pytest.mark.parametrize("related", [False, True])
@pytest.mark.parametrize("softmax", [False, True])
@seeded
@given(lengths=shapes(6, 3), width=st.sampled_from([6, 64, 100]), reach=st.sampled_from([1, 3, 20]))
@example(lengths=[0, 8, 1], width=100, reach=3)
def test_trees(device, tolerance, related, softmax, lengths, width, reach):
    error = trials.tree_trial(lengths, width, related, softmax, reach).error(TritonBackend(), device)
    # Under softmax an only child's score has a gradient of zero, which float32 reaches by cancellation.
    assert error < (max(tolerance, 1e-3) if softmax else tolerance)


def test_a_deep_chain(device, tolerance):
    assert trials.tree_trial([40], 4, False, False, reach=1).error(TritonBackend(), device) < tolerance


@pytest.mark.parametrize(
    "trial",
    [
        trials.recurrence_trial([0, 0], True, 4),
        trials.convolution_trial([0], 4, 3, 1, True),
        trials.attention_trial([0, 0], 4),
        trials.tree_trial([0], 4, True, True),
        trials.recurrence_trial([2, 1], False, 257),
        trials.attention_trial([2, 1], 514),
        trials.tree_trial([3, 1], 514, False, True),
    ],
)
def test_no_rows_and_very_wide_layers_go_to_the_reference(device, tolerance, trial):
    assert trial.error(TritonBackend(), device) < tolerance
