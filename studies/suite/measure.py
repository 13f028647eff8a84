"""Train one system and time it: python -m studies.suite.measure JOB OUT

This runs in the system's environment, which may lack docstrata's dependencies. It never sees a test label.
"""

import contextlib
import json
import logging
import resource
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil


def cpu_seconds() -> float:
    """Add up the CPU time of this process and its descendants. The system counts only ended children."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time.process_time() + ended.ru_utime + ended.ru_stime
    if cache := sys.modules.get("docstrata.members.encoder.window_cache"):
        seconds += cache.WindowCache.seconds_saved  # what the windows in DOCSTRATA_CACHE cost to encode
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            used = child.cpu_times()
            seconds += used.user + used.system + used.children_user + used.children_system
    return seconds


def measure(job: dict[str, Any]) -> dict[str, Any]:
    """Return the system's answers, and the CPU seconds that it took to train and to predict."""
    system = import_module(f"studies.suite.systems.{job['system'].replace('-', '_')}")
    start = cpu_seconds()
    predict = system.fit(job["texts"], job["labels"], job["seed"], **job["settings"])
    trained = cpu_seconds()
    answers = predict(job["unseen"])
    seconds = {"train": trained - start, "predict": cpu_seconds() - trained}
    if hasattr(predict, "untimed"):
        answers.update(predict.untimed(job["unseen"]))
    return {"answers": answers, **seconds}


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("docstrata").setLevel(logging.INFO)
    job_file, out = map(Path, sys.argv[1:])
    out.write_text(json.dumps(measure(json.loads(job_file.read_bytes()))), encoding="utf-8")
