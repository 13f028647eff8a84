"""The very numbers that torch's Mersenne Twister would draw, made many at a time and not one by one."""

from typing import Annotated

import numpy as np
import torch
from numba import types
from torch import Tensor

from docstrata.ragged.cpu.compiler import Kernel, subroutine

_Words = Annotated[np.ndarray, types.uint32[::1]]
_N, _M = 624, 397
# The start of what `torch.get_rng_state` returns, a layout that torch keeps for its users' checkpoints.
_STATE = np.dtype([("seed", "u8"), ("left", "i4"), ("seeded", "i4"), ("next", "u8"), ("words", "u8", _N)])
_STATE_BYTES = 5056
# Below this, torch is quicker than fetching and returning its state.
FEWEST_DRAWS = 20_000


@subroutine
def _twist(out: _Words, words: _Words, following: _Words, far: _Words) -> None:
    for i in range(len(out)):
        joined = (words[i] & 0x80000000) | (following[i] & 0x7FFFFFFF)
        out[i] = far[i] ^ (joined >> 1) ^ (0x9908B0DF if following[i] & 1 else 0)


@Kernel
def _continue(part: int, n_parts: int, sequence: _Words) -> None:
    """From its first _N words. A run of _N - _M words depends only on those before the run."""
    for start in range(0, len(sequence) - _N, _N - _M):
        out = sequence[start + _N : start + 2 * _N - _M]
        _twist(out, sequence[start:], sequence[start + 1 :], sequence[start + _M :])


@subroutine
def _tempered(word: np.uint32) -> np.uint32:
    word = np.uint32(word ^ (word >> 11))
    word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
    word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
    return np.uint32(word ^ (word >> 18))


@Kernel
def _temper(part: int, n_parts: int, words: _Words, out: _Words) -> None:
    """torch takes the high half of a draw first."""
    for i in range(len(out) // 2):
        out[2 * i], out[2 * i + 1] = _tempered(words[2 * i + 1]), _tempered(words[2 * i])


def random_bits(count: int) -> Tensor:
    """[count] of int64, over their whole range, from torch's default generator, which moves on."""
    draws = torch.empty(count, dtype=torch.int64)
    if count < FEWEST_DRAWS or len(saved := torch.get_rng_state()) != _STATE_BYTES:
        return draws.random_(-(2**63), None)
    state = saved.numpy()[: _STATE.itemsize].view(_STATE)[0]
    start = _N + 1 - int(state["left"])
    stop = start + 2 * count
    sequence = draws.new_empty(-(-stop // _N) * _N // 2).numpy().view(np.uint32)
    sequence[:_N] = state["words"]
    _continue(1, sequence)
    _temper(1, sequence[start:stop], draws.numpy().view(np.uint32))
    state["words"], state["next"], state["left"] = (
        sequence[-_N:],
        _N + stop - len(sequence),
        len(sequence) - stop + 1,
    )
    torch.set_rng_state(saved)
    return draws
