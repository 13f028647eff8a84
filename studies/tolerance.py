"""Fail if the default run has left its committed scores. It reads `dvc metrics diff --all --json`."""

import json
import sys
from collections.abc import Mapping
from typing import Any

FILE = "metrics/test.json"
# The network's scores move with fastText's threads and with the device. The others should not.
TOLERANCES = {"accuracy": 0.02, "macro_f1": 0.02, "baseline_accuracy": 0.005, "documents": 0}


def departures(diff: Mapping[str, Any]) -> list[str]:
    """Describe each score that is missing, or has moved by more than its tolerance."""
    found = []
    for name, tolerance in TOLERANCES.items():
        change = diff.get(FILE, {}).get(name, {})
        old = change.get("old")
        new = change.get("new")
        # This is written with `not`, so that a NaN fails too.
        if old is None or new is None or not abs(new - old) <= tolerance:
            found.append(f"{name} went from {old} to {new}, and may move by {tolerance}")
    return found


if __name__ == "__main__":
    problems = departures(json.load(sys.stdin))
    if problems:
        sys.exit(f"error: {'; '.join(problems)}; find the cause, or commit the new {FILE}")
    print("The scores are within tolerance.")
