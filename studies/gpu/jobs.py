"""Run each test and each timing in a process of its own, so that a crash or a hang costs only its cell."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from logging.handlers import BufferingHandler
from pkgutil import resolve_name
from typing import Any

import numpy as np

from docstrata.benchmark.timing import BATCH_SIZE, seeded_network, time_both
from docstrata.system.child import Ending, call_in_child, importable_name
from docstrata.system.runtime import default_variables
from studies.gpu.stored import preset, reviews

MODES = ("train", "predict")
MOST_AT_ONCE = 8  # each job and its own child hold a CUDA context
LEAST_SECONDS = 10  # in which a job could end

Job = tuple[Callable[..., Any], Sequence[Any]]  # a function and its arguments
Report = dict[str, Any]  # it holds the job's "value", or its "failure", or neither if time ran out before it


def speed(device: str, name: str, n_batches: int) -> dict[str, dict[str, Any]]:
    """Time a preset beside the best plain PyTorch, in each mode."""
    settings = preset(name)
    corpus, n_words = reviews(name)
    corpus = corpus.take(np.arange(BATCH_SIZE * n_batches))
    network = seeded_network(settings.model, n_words, settings.embed.width).to(device)
    return {mode: asdict(time_both(network, corpus, settings.train, mode)) for mode in MODES}


def run_together(jobs: Mapping[str, Job], deadline: float) -> Iterator[tuple[str, Report]]:
    """Run jobs on several cores, since most of their time goes to compiling."""
    n_workers = min(MOST_AT_ONCE, len(os.sched_getaffinity(0)))
    with default_variables({"OMP_NUM_THREADS": "1"}), ThreadPoolExecutor(n_workers) as pool:
        yield from zip(jobs, pool.map(lambda job: run(job, deadline), jobs.values()), strict=True)


def run(job: Job, deadline: float) -> Report:
    """Run one job, which must end before `time.monotonic` reaches the deadline."""
    function, arguments = job
    seconds = deadline - time.monotonic()
    if seconds < LEAST_SECONDS:
        return {}
    ending, value = call_in_child(_without_fall_back, [importable_name(function), arguments], seconds)
    if ending == Ending.RETURNED:
        return {"value": value}
    return {"failure": value}


def _without_fall_back(name: str, arguments: Sequence[Any]) -> Any:
    """A fall-back gives right answers, so only its warning shows that the kernels were not what ran."""
    warnings = BufferingHandler(capacity=1000)
    warnings.setLevel(logging.WARNING)
    library = logging.getLogger("docstrata")
    library.addHandler(warnings)
    try:
        return resolve_name(name)(*arguments)
    finally:
        library.removeHandler(warnings)
        if warnings.buffer:  # it is also the cause of any exception
            raise RuntimeError(warnings.buffer[0].getMessage())
