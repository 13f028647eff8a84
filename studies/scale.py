"""Each stage's time and peak memory on a small and a large corpus: python -m studies.scale"""

import logging
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import psutil
import pyarrow as pa
import typer
from ruamel.yaml import YAML

from docstrata.corpus.datasets.small import read_imdb_sample
from docstrata.members.encoder.sources import ENGLISH
from docstrata.steps.workflow.graph import project_files, steps_for
from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from docstrata.system.hardware import describe_hardware
from docstrata.system.storage import SHARD_ROWS, read_json, table_writer
from studies.tables import markdown

PROJECTED_DOCUMENTS = 3_650_000  # Amazon's, the largest corpus of the papers
CORPUS = "reviews.parquet"
STEPS = 200
PARAMS = {
    "data": {"name": "file", "path": CORPUS},
    "embed": {"epochs": 1},
    "train": {"epochs": 1, "epoch_steps": STEPS},
}
IDLE = ("paragraphs", "transform")  # they have nothing to do for this model
SECONDS_BETWEEN_SAMPLES = 0.25

log = logging.getLogger("docstrata.studies")


class Cost(NamedTuple):
    """A command took this long, and held this much memory at its peak."""

    seconds: float
    gigabytes: float


def enlarge(path: Path, n_documents: int, n_words: int) -> None:
    """Write a corpus in which a document joins passages of two reviews of one class, so nearly all differ."""
    chance = random.Random(0)
    half = n_words // 2
    reviews = defaultdict(list)
    for row in read_imdb_sample().select(["text", "label"]).to_pylist():
        words = row["text"].split()
        if len(words) >= half:
            reviews[row["label"]].append(words)

    def passage(label: str) -> str:
        words = chance.choice(reviews[label])
        start = chance.randrange(len(words) - half + 1)
        return " ".join(words[start : start + half])

    schema = pa.schema({"text": pa.string(), "label": pa.string()})
    with table_writer(path, schema) as write:
        for start in range(0, n_documents, SHARD_ROWS):
            labels = chance.choices(list(reviews), k=min(SHARD_ROWS, n_documents - start))
            texts = [f"{passage(label)} {passage(label)}" for label in labels]
            write(pa.table([texts, labels], schema=schema))


def measure(command: list[str], folder: Path) -> Cost:
    """Run the command in the folder.

    Its memory is the most that its processes held together, or that one of them did between two samples.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    paths = [str(project_files()), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    start = time.monotonic()
    peak = 0
    process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    while True:
        has_ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if has_ended:
            break
        with suppress(psutil.Error):  # one has just ended
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(SECONDS_BETWEEN_SAMPLES)
    process.poll()
    if status:
        raise UserError(f"`{' '.join(command)}` failed; see the error above")
    # The kernel starts a child's record at its parent's, so a lower one says nothing.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        peak = max(peak, usage.ru_maxrss * bytes_per_unit)
    return Cost(time.monotonic() - start, peak / 1e9)


def run_all(n_documents: int, n_words: int, encoder: str) -> tuple[dict[str, Cost], float]:
    """Return each stage's cost, and the network's test accuracy, which shows whether it learned at all."""
    stages = ["plan", *steps_for("evaluate"), "report"]
    stages.insert(stages.index("budget"), "fetch")
    commands = {stage: [sys.executable, "-m", "stages", stage] for stage in stages}
    docstrata = str(Path(sys.executable).with_name("docstrata"))
    commands["predict"] = [docstrata, "predict", "data/model", CORPUS, "--out", "predictions.csv"]
    costs = {}
    with tempfile.TemporaryDirectory(prefix="docstrata-scale-") as name:
        folder = Path(name)
        YAML().dump(PARAMS | {"model": {"network": True, "encoder": encoder}}, folder / "params.yaml")
        with ProcessPoolExecutor(1) as pool:  # which keeps this process's own peak low
            pool.submit(enlarge, folder / CORPUS, n_documents, n_words).result()
        for stage, command in commands.items():
            costs[stage] = measure(command, folder)
            log.info("%s at %s documents: %.0f s, %.2f GB", stage, f"{n_documents:,}", *costs[stage])
        log.info("tokens in a document: %s", read_json(folder / "metrics" / "data.json")["mean_words"])
        accuracy = read_json(folder / "metrics" / "test.json")["network_accuracy"]
    return {stage: cost for stage, cost in costs.items() if stage not in ("plan", "fetch", *IDLE)}, accuracy


def table(small: int, large: int, costs: list[dict[str, Cost]]) -> str:
    """Lay out the costs at both sizes, and project the time along the line through the two measurements."""
    rows = []
    for stage, few in costs[0].items():
        many = costs[1][stage]
        slope = max(many.seconds - few.seconds, 0) / (large - small)
        minutes = (many.seconds + slope * (PROJECTED_DOCUMENTS - large)) / 60
        row = {"Stage": f"`{stage}`"}
        for size, cost in ((small, few), (large, many)):
            row[f"Seconds at {size:,}"] = f"{cost.seconds:,.0f}"
            row[f"GB at {size:,}"] = f"{cost.gigabytes:.2f}"
        row[f"Minutes at {PROJECTED_DOCUMENTS:,}, projected"] = f"{minutes:,.1f}"
        rows.append(row)
    return markdown(rows)


def main(
    small: Annotated[int, typer.Option(min=100, help="Documents in the first corpus.")] = 50_000,
    large: Annotated[int, typer.Option(help="Documents in the second.")] = 500_000,
    words: Annotated[int, typer.Option(min=10, max=1000, help="In each document.")] = 90,
    encoder: Annotated[str, typer.Option(help="As model.encoder; none leaves it out.")] = ENGLISH,
) -> None:
    """Run the default model's stages and `predict` on reviews cut from IMDb's, and print a table."""
    if large <= small:
        raise UserError("--large must be above --small")
    small_costs, small_accuracy = run_all(small, words, encoder)
    large_costs, large_accuracy = run_all(large, words, encoder)
    print(table(small, large, [small_costs, large_costs]))
    print(f"\nThe network alone scores {small_accuracy:.1%} and {large_accuracy:.1%}, where chance is 50%.")
    print(f"\nfastText runs for one epoch and training for {STEPS} steps. {describe_hardware()}")


if __name__ == "__main__":
    with command_line():
        typer.run(main)
