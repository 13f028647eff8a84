"""Record the seconds that this run spends on each member. They are no output, so a cache restores none."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path

from docstrata.config.workspace import Workspace

Step = Callable[[Workspace], None]


def seconds_file(work: Workspace) -> Path:
    """Name the file that has a line for each timed block."""
    return work.data / "seconds.txt"


@contextmanager
def timing(work: Workspace, member: str) -> Iterator[None]:
    """Charge the block's seconds to a member, if it succeeds."""
    start = time.monotonic()
    yield
    with seconds_file(work).open("a", encoding="utf-8") as file:
        print(f"{time.monotonic() - start:.2f} {member}", file=file)


def timed(member: str) -> Callable[[Step], Step]:
    """Decorate a step that serves one member, so that its seconds are charged to that member."""

    def decorate(step: Step) -> Step:
        @wraps(step)
        def run(work: Workspace) -> None:
            with timing(work, member):
                step(work)

        return run

    return decorate


def seconds_by_member(work: Workspace) -> dict[str, float]:
    """Add up the recorded seconds."""
    totals: dict[str, float] = defaultdict(float)
    for line in seconds_file(work).read_text(encoding="utf-8").splitlines():
        seconds, member = line.split(" ", 1)
        totals[member] += float(seconds)
    return totals
