"""Compile the kernels for an architecture, which needs no GPU, and print what ptxas gives each one.

PYTHONPATH=pipeline python tests/ragged/gpu/registers.py [--sm 75] [HIDDEN ...]
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from docstrata.ragged.gpu import recurrence, trials
from docstrata.ragged.gpu.backend import TritonBackend

POINTERS = {torch.float32: "*fp32", torch.int64: "*i64"}
LENGTHS = (2, 3)


def launches(hidden, variants, sm):
    """Each launch that the path makes at this width, as (kernel, arguments by name, options)."""
    found = []

    def record(kernel, _grid):
        def note(*arguments, **named):
            options = {key: named.pop(key) for key in list(named) if key not in kernel.arg_names}
            found.append((kernel, dict(zip(kernel.arg_names, arguments, strict=False)) | named, options))

        return note

    # The tensors are on the CPU, so the choice of kernels is asked about a GPU of this architecture.
    with mock.patch("torch.cuda.get_device_capability", return_value=divmod(sm, 10)):
        has_tf32 = recurrence.has_tf32(torch.device("cuda"))
    with (
        mock.patch.object(triton.JITFunction, "__getitem__", record),
        mock.patch.object(recurrence, "has_tf32", return_value=has_tf32),
    ):
        for trial in (
            *(trials.recurrence_trial(LENGTHS, lstm, hidden) for lstm in (False, True)),
            trials.attention_trial(LENGTHS, 2 * hidden),
            trials.convolution_trial(LENGTHS, 64, 5, 1, True),
            *(trials.tree_trial(LENGTHS, 2 * hidden, *variant) for variant in variants),
        ):
            trial.run(TritonBackend(), torch.device("cpu"), torch.float32)
    return found


def build(kernel, arguments, options, sm):
    constants = {
        parameter.name: arguments[parameter.name] for parameter in kernel.params if parameter.is_constexpr
    }
    signature, alignments = {}, {}
    for index, name in enumerate(kernel.arg_names):
        if isinstance(arguments[name], torch.Tensor):
            signature[name], alignments[index,] = POINTERS[arguments[name].dtype], [["tt.divisibility", 16]]
        else:
            signature[name] = "constexpr" if name in constants else "i32"
    source = ASTSource(kernel, signature, constants, alignments)
    compiled = triton.compile(source, target=GPUTarget("cuda", sm, 32), options=options)
    # These kernels load what they stored, which the read-only cache would not see.
    assert "ld.global.nc" not in compiled.asm["ptx"]
    return compiled


def usage(compiled):
    """Registers and bytes of stack, which is where spills go, for one thread."""
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "kernel.cubin")
        binary.write_bytes(compiled.asm["cubin"])
        report = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary], text=True
        )
    return re.search(r"REG:(\d+) STACK:(\d+)", report).groups()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hidden", type=int, nargs="*", default=[32, 50, 64, 128, 256])
    parser.add_argument(
        "--brief", action="store_true", help="each kernel's branches once, at the first width"
    )
    parser.add_argument("--sm", type=int, default=90, help="the compute capability, as 75 for a T4")
    wanted = parser.parse_args()
    variants = [(False, False), (True, True)] + ([] if wanted.brief else [(False, True), (True, False)])
    print("hidden,kernel,variant,warps,registers,spilled_bytes,shared_bytes")
    seen = set()
    for hidden in wanted.hidden:
        for kernel, arguments, options in launches(hidden, variants, wanted.sm):
            variant = " ".join(flag for flag in ("lstm", "related", "softmax") if arguments.get(flag))
            key = (kernel.__name__, variant, None if wanted.brief else hidden)
            if key not in seen:
                seen.add(key)
                compiled = build(kernel, arguments, options, wanted.sm)
                warps, shared = compiled.metadata.num_warps, compiled.metadata.shared
                print(hidden, kernel.__name__, variant, warps, *usage(compiled), shared, sep=",", flush=True)


if __name__ == "__main__":
    main()
