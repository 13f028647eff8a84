"""Every kernel compiles for sm_90. tests/end_to_end has the other architectures."""

from tests.ragged.gpu.compiled import compile_kernels, kernel_names, too_large


def test_every_kernel_compiles_without_spills():
    rows = compile_kernels(90, 50, 256)
    assert {row["kernel"] for row in rows} == kernel_names()
    assert too_large(rows, 90) == []
