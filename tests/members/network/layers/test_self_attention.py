import pytest
import torch
from torch.nn import functional

from docstrata.members.network.layers.composers import ATTENTION_REACH, SelfAttentionComposer
from docstrata.ragged.batch import Batch, Segments
from docstrata.ragged.cpu.backend import CpuBackend

WIDTH = 4


def compose(composer, units, lengths):
    return composer(units, Batch(None, None, Segments.of_lengths(lengths), None), CpuBackend())


def one_document(composer, units):
    """With torch's own attention, on a mask of all pairs."""
    places = torch.arange(len(units))
    is_near = (places[:, None] - places).abs() <= ATTENTION_REACH
    inputs = (units @ weight.T for weight in composer.projection.weight.chunk(3))
    states = units + functional.scaled_dot_product_attention(*inputs, attn_mask=is_near)
    weights = (composer.pooler.projection(states).tanh() @ composer.pooler.context).softmax(0)
    return weights @ states, weights


@pytest.mark.parametrize("lengths", [[1], [3, 0, 5], [128], [129], [100, 60, 0, 400, 1, 130]], ids=str)
def test_a_batch_equals_full_attention_on_each_document(lengths):
    torch.manual_seed(0)
    composer = SelfAttentionComposer(WIDTH).double()
    units = torch.randn(sum(lengths), WIDTH, dtype=torch.float64, requires_grad=True)
    vectors, weights = zip(*(one_document(composer, own) for own in units.split(lengths)), strict=True)
    expected, actual = torch.stack(vectors), compose(composer, units, lengths)
    torch.testing.assert_close(actual.documents, expected)
    torch.testing.assert_close(actual.unit_weights, torch.cat(weights))
    inputs = [units, *composer.parameters()]
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), inputs) for each in (actual.documents, expected))
    )


def test_a_batch_of_empty_documents_gives_zeros():
    assert (
        compose(SelfAttentionComposer(WIDTH), torch.zeros(0, WIDTH), [0, 0]).documents.tolist()
        == [[0] * WIDTH] * 2
    )


def test_memory_grows_in_line_with_a_documents_length():
    def largest_saved(n_units):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda saved: sizes.append(saved.numel()), lambda _: _):
            compose(SelfAttentionComposer(WIDTH), torch.randn(n_units, WIDTH), [n_units])
        return max(sizes)

    assert largest_saved(8192) == 8 * largest_saved(1024)
