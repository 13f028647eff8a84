"""Time the encoder with each economy, beside sentence-transformers: python -m studies.encoder.speed"""

import json
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import onnxruntime
import torch
from joblib.externals import loky

from docstrata.members.encoder.reading import GRAPH
from docstrata.members.encoder.sources import ENGLISH
from docstrata.system.inference import open_session
from docstrata.system.runtime import worker_count
from studies.at_work.rows import drawn, texts
from studies.encoder.variants import REFERENCE, default_encoder, variants
from studies.suite.declaration import FOLDER
from studies.suite.environment import python_with
from studies.tables import markdown

REVIEWS = 64
COMPARED = 16  # the reviews whose vectors are compared with fp32's
TURNS = 4
LONGEST = 500  # in pieces, so that sentence-transformers cuts nothing off

_encoder = cache(default_encoder)


def main() -> None:
    """Print one table for the economies, and one for the ways to use several cores."""
    torch.set_num_threads(1)
    candidates = texts(drawn("imdb")[0][: 2 * REVIEWS])
    reviews = [text for text in candidates if _count_pieces(text) <= LONGEST][:REVIEWS]
    readers = variants("all")
    seconds = {"sentence-transformers, fp32": _peer(reviews)} | _in_turns(readers, reviews, time.process_time)
    exact = readers[REFERENCE](reviews[:COMPARED])
    cosines = {}
    for name, reader in readers.items():
        cosines[name] = f"{(reader(reviews[:COMPARED]) * exact).sum(1).mean():.4f}"
    _print_table("In CPU time", seconds, reviews, cosines)
    _print_table(f"On {worker_count()} cores", _side_by_side(reviews), reviews, {})


def _count_pieces(text: str) -> int:
    return sum(len(window.ends) for window in _encoder().windows(text))


def _print_table(heading: str, times: dict[str, float], reviews: list[str], cosines: dict[str, str]) -> None:
    n_pieces = sum(map(_count_pieces, reviews))
    rows = [
        {
            heading: name,
            "Reviews a second": f"{len(reviews) / seconds:.1f}",
            "Pieces a second": f"{n_pieces / seconds:,.0f}",
            "Cosine with fp32": cosines.get(name, ""),
        }
        for name, seconds in times.items()
    ]
    print(markdown(rows), end="\n\n")


def _in_turns(
    readers: dict[str, Callable], reviews: list[str], clock: Callable[[], float]
) -> dict[str, float]:
    """Time the readers in turns, so that a machine's drift falls on all alike."""
    seconds = dict.fromkeys(readers, 0.0)
    for reader in readers.values():
        reader(reviews[:4])
    for turn in range(TURNS):
        for name, reader in readers.items():
            start = clock()
            reader(reviews[turn::TURNS])
            seconds[name] += clock() - start
    return seconds


def _peer(reviews: list[str]) -> float:
    command = [str(python_with(FOLDER / "setfit.txt")), "-m", "studies.encoder.peer", ENGLISH]
    return float(subprocess.check_output(command, input=json.dumps(reviews), text=True))


def _side_by_side(reviews: list[str]) -> dict[str, float]:
    cores = worker_count()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    options.add_session_config_entry("session.force_spinning_stop", "1")
    shared = onnxruntime.InferenceSession(_encoder().files[GRAPH], options)
    single = open_session(_encoder().files[GRAPH])
    with loky.ProcessPoolExecutor(cores) as pool:
        readers: dict[str, Callable] = {
            "One thread": lambda some: list(map(partial(_read, session=single), some)),
            "All threads on each window": lambda some: list(map(partial(_read, session=shared), some)),
            "A text on each thread": lambda some: list(ThreadPoolExecutor(cores).map(_read, some)),
            "A text in each process": lambda some: list(pool.map(_read, some)),
        }
        list(pool.map(_read, reviews))  # until every worker has loaded the graph
        return _in_turns(readers, reviews, time.perf_counter)


def _read(text: str, session: onnxruntime.InferenceSession | None = None) -> None:
    for window in _encoder().windows(text):
        if session is None:
            _encoder().states(window.pieces)
        else:
            session.run(None, {"pieces": window.pieces[None]})


if __name__ == "__main__":
    from studies.encoder import speed  # workers must find its functions by the module's own name

    speed.main()
