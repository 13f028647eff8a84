"""Each stage's time and peak memory on a small and a large corpus: python -m studies.scale"""

import logging
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import psutil
import pyarrow as pa
import typer
from ruamel.yaml import YAML

from docstrata.corpus.datasets.small import read_imdb
from docstrata.steps.workflow.graph import project_files, steps_for
from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from docstrata.system.hardware import describe_hardware
from docstrata.system.schemas import TEST, TRAIN
from docstrata.system.storage import read_json, write_table
from studies.tables import markdown

PROJECTED_DOCUMENTS = 3_650_000  # Amazon's, the largest corpus of the papers
CORPUS = "reviews.parquet"
TEST_DOCUMENTS = 5000
PARAMS = {"data": {"name": "file", "path": CORPUS, "split": "split", "group": "review"}}
IDLE = ("paragraphs", "transform")  # they have nothing to do for this model
SECONDS_BETWEEN_SAMPLES = 0.25
WITH_INTERVAL = ("accuracy", "ci_low", "ci_high")

Review = dict[str, str]

log = logging.getLogger("docstrata.studies")


class Cost(NamedTuple):
    """A command took this long, and held this much memory at its peak."""

    seconds: float
    gigabytes: float


def passage_table(reviews: Sequence[Review], n_documents: int, n_words: int) -> pa.Table:
    """Cut reviews into passages that share no words, and draw so many to train on.

    A smaller table is a part of a larger one. All have the same test passages, each from another test review.
    """
    chance = random.Random(0)
    training = []
    test = []
    for review in reviews:
        words = review["text"].split()
        passages = []
        for start in range(0, len(words) - n_words + 1, n_words):
            text = " ".join(words[start : start + n_words])
            passages.append(
                {"text": text, "label": review["label"], "split": review["part"], "review": review["id"]}
            )
        if review["part"] == TRAIN:
            training += passages
        elif review["part"] == TEST and passages:
            test.append(chance.choice(passages))
    if len(training) < n_documents:
        raise UserError(f"the reviews hold only {len(training):,} passages of {n_words} words; ask for fewer")
    chance.shuffle(test)
    chance.shuffle(training)
    return pa.Table.from_pylist(training[:n_documents] + test[:TEST_DOCUMENTS])


def write_corpus(path: Path, n_documents: int, n_words: int) -> None:
    """Write a table of passages from IMDb's labelled reviews."""
    reviews = [review for review in read_imdb().to_pylist() if review["label"]]
    write_table(path, passage_table(reviews, n_documents, n_words))


def measure(command: list[str], folder: Path) -> Cost:
    """Run the command in the folder.

    Its memory is the most that its processes held together, or that one of them did between two samples.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    environment.pop("DOCSTRATA_CACHE", None)  # or the second corpus would reuse the first's vectors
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


def make_project(folder: Path, n_documents: int, n_words: int, encoder: str) -> None:
    """Write the corpus and the settings that the stages read."""
    folder.mkdir()
    YAML().dump(PARAMS | {"model": {"encoder": encoder}}, folder / "params.yaml")
    with ProcessPoolExecutor(1) as pool:  # which keeps this process's own peak low
        pool.submit(write_corpus, folder / CORPUS, n_documents, n_words).result()


def run_stages(folder: Path) -> dict[str, Cost]:
    """Run the project's stages, predict its whole corpus, and return the cost of each."""
    stages = ["plan", *steps_for("evaluate"), "report"]
    stages.insert(stages.index("budget"), "fetch")
    commands = {stage: [sys.executable, "-m", "stages", stage] for stage in stages}
    docstrata = str(Path(sys.executable).with_name("docstrata"))
    commands["predict"] = [docstrata, "predict", "data/model", CORPUS, "--out", "predictions.csv"]
    costs = {}
    for stage, command in commands.items():
        costs[stage] = measure(command, folder)
        log.info("%s at %s documents: %.0f s, %.2f GB", stage, folder.name, *costs[stage])
    log.info("tokens in a document: %s", read_json(folder / "metrics" / "data.json")["mean_words"])
    return {stage: cost for stage, cost in costs.items() if stage not in ("plan", "fetch", *IDLE)}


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


def accuracy_row(n_documents: int, folder: Path) -> dict[str, str]:
    """Lay out the test accuracy of the project's model and of its best linear baseline."""
    scores = read_json(folder / "metrics" / "test.json")
    return {
        "Documents": f"{n_documents:,}",
        "Accuracy": "{:.1f} ({:.1f} to {:.1f})".format(*(100 * scores[key] for key in WITH_INTERVAL)),
        "Best linear": f"{100 * scores['baseline_accuracy']:.1f}",
    }


def main(
    small: Annotated[int, typer.Option(min=100, help="Training documents in the first corpus.")] = 10_000,
    large: Annotated[int, typer.Option(help="Those in the second.")] = 100_000,
    words: Annotated[int, typer.Option(min=10, max=1000, help="In each document.")] = 20,
    encoder: Annotated[str, typer.Option(help="As model.encoder; none leaves it out.")] = "auto",
) -> None:
    """Run the default model's stages and `predict` on passages of IMDb's reviews, and print two tables."""
    if large <= small:
        raise UserError("--large must be above --small")
    with tempfile.TemporaryDirectory(prefix="docstrata-scale-") as root:
        folders = {size: Path(root, str(size)) for size in (small, large)}
        for size, folder in folders.items():
            make_project(folder, size, words, encoder)
        costs = [run_stages(folder) for folder in folders.values()]
        accuracies = [accuracy_row(size, folder) for size, folder in folders.items()]
    print(table(small, large, costs), end="\n\n")
    print(markdown(accuracies), end="\n\n")
    print(describe_hardware())


if __name__ == "__main__":
    with command_line():
        typer.run(main)
