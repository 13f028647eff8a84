"""Run the tests and then the benchmark within a time limit, and record each result as it comes."""

import logging
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from docstrata.benchmark.timing import DEFAULT_BATCHES, FAMILIES
from docstrata.ragged.gpu.checked import LARGE_LENGTHS
from docstrata.ragged.gpu.verdicts import versions
from docstrata.system.runtime import default_variables
from docstrata.system.storage import write_json
from studies.gpu import checks, jobs
from studies.gpu.stored import preset_names
from studies.gpu.tables import status

WIDTHS = (32, 48, 50, 64, 128, 256)
TESTS_SHARE = 0.6  # of the time at most, so that a test that hangs cannot starve the benchmark

log = logging.getLogger("docstrata.studies")


def all_tests(device: str) -> dict[str, jobs.Job]:
    """Return the tests by their titles."""
    tests: dict[str, jobs.Job] = {}
    for width in reversed(WIDTHS):  # the widest take longest to compile
        tests[f"kernels at width {width}"] = (checks.kernels, [device, width, LARGE_LENGTHS])
    for name in preset_names():
        tests[f"the network of {name}"] = (checks.network, [device, name])
    tests["strata repeats"] = (checks.repeats, [device, "strata"])
    return tests


def all_timings(device: str) -> dict[str, jobs.Job]:
    """Return the timings by their presets."""
    return {name: (jobs.speed, [device, name, DEFAULT_BATCHES["cuda"]]) for name in FAMILIES}


def run(
    device: str, tests: Mapping[str, jobs.Job], timings: Mapping[str, jobs.Job], seconds: float, file: Path
) -> bool:
    """Write the results to the file, and tell whether every job ran and passed."""
    started = time.monotonic()
    results: dict[str, Any] = {
        "versions": versions(torch.device(device)),
        "tests": {title: {} for title in tests},
        "speed": {name: {} for name in timings},
    }

    def record(part: str, title: str, report: jobs.Report) -> None:
        log.info("%s, %s: %s", part, title, status(report))
        results[part][title] = report
        write_json(file, results)

    # An empty cache makes the library check the card, as it does on a user's first run.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache,
        default_variables({"DOCSTRATA_CACHE": cache}),
    ):
        for title, report in jobs.run_together(tests, started + TESTS_SHARE * seconds):
            record("tests", title, report)
        for name, job in timings.items():
            record("speed", name, jobs.run(job, started + seconds))
    return all("value" in report for part in ("tests", "speed") for report in results[part].values())
