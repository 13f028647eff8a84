"""The kernels compile for each GPU from Turing to Ada. tests/ragged/gpu has sm_90."""

import pytest

from tests.ragged.gpu.compiled import compile_kernels, kernel_names, too_large

pytest.importorskip("triton")


@pytest.mark.parametrize("sm", [80, 86, 89])
def test_every_kernel_compiles_without_spills(sm):
    rows = compile_kernels(sm, 50, 256)
    assert {row["kernel"] for row in rows} == kernel_names()
    assert too_large(rows, sm) == []


def test_a_t4_gets_the_streamed_recurrence_which_does_not_spill():
    rows = compile_kernels(75, 50)
    assert {row["kernel"] for row in rows} == kernel_names() - {"resident_forward", "resident_backward"}
    # The compiler keeps two values of the softmax tree's backward pass on the stack.
    assert {(row["kernel"], row["spilled_bytes"]) for row in too_large(rows, 75)} <= {("tree_backward", "8")}
