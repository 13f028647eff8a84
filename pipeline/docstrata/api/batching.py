"""One thread runs the model, and takes the requests that arrived meanwhile as its next batch.

A request is cut into slices that fit a batch, and only one of its slices waits at a time. Slices are served
by fair queueing (Demers et al., 1989), so a small one passes the large ones, and none waits for ever.
"""

import asyncio
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import Full
from typing import Any

# A batch stops growing here, so that no request is kept long by the others.
BATCH_TEXTS = 64
BATCH_CHARACTERS = 50_000

Work = Callable[..., list[Any]]  # from texts and options, a result for each text


@dataclass(eq=False)
class _Slice:
    work: Work
    texts: list[str]
    options: dict[str, Hashable]
    due: float  # what `_served` would be at its end, if all requests shared the model equally
    results: Future[list[Any]] = field(default_factory=Future)


class Batcher:
    """A batcher runs the model for many requests, in a thread of its own."""

    def __init__(self, most_waiting: int) -> None:
        self.waiting: list[_Slice] = []
        self._most_waiting = most_waiting
        self._served = 0.0  # the sum of one request's equal share of every batch so far
        self._is_working = False
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "docstrata-model")

    async def run(self, work: Work, texts: list[str], **options: Hashable) -> list[Any]:
        """Return `work(texts, **options)`, or raise `queue.Full` if too many requests wait.

        Cancelling the call frees its place, and drops the slices that have not begun.
        """
        if len(self.waiting) >= self._most_waiting:
            raise Full
        results = []
        for part in _slices(texts):
            job = _Slice(work, part, options, due=self._served + _cost(part))
            self._enqueue(job)
            try:
                results += await asyncio.wrap_future(job.results)
            finally:
                with self._lock, suppress(ValueError):
                    self.waiting.remove(job)
        return results

    def _enqueue(self, job: _Slice) -> None:
        with self._lock:
            self.waiting.append(job)
            if not self._is_working:
                self._is_working = True
                self._thread.submit(self._work_until_idle)

    def _work_until_idle(self) -> None:
        while batch := self._next_batch():
            _answer([job for job in batch if job.results.set_running_or_notify_cancel()])

    def _next_batch(self) -> list[_Slice]:
        """Take the slice that is due first, with as many of its kind as fit."""
        with self._lock:
            self._is_working = bool(self.waiting)
            if not self.waiting:
                return []
            first, *others = sorted(self.waiting, key=lambda job: job.due)
            batch = [first]
            texts = first.texts
            for job in others:
                if job.work != first.work or job.options != first.options:
                    continue
                if not _fits(texts + job.texts):
                    break
                batch.append(job)
                texts = texts + job.texts
            self._served += _cost(texts) / len(self.waiting)
            self.waiting = [job for job in self.waiting if job not in batch]
            return batch


def _cost(texts: list[str]) -> int:
    """Count characters, and one more, since even an empty request takes a turn."""
    return 1 + sum(map(len, texts))


def _fits(texts: list[str]) -> bool:
    return len(texts) <= BATCH_TEXTS and sum(map(len, texts)) <= BATCH_CHARACTERS


def _slices(texts: list[str]) -> Iterator[list[str]]:
    """Cut a request into batches. A text is never cut, and a request with none is one empty slice."""
    part: list[str] = []
    for text in texts:
        if part and not _fits([*part, text]):
            yield part
            part = []
        part.append(text)
    yield part


def _answer(batch: list[_Slice]) -> None:
    if len(batch) > 1:
        # After a failure each slice is tried alone, so that only the one at fault fails.
        with suppress(BaseException):
            texts = [text for job in batch for text in job.texts]
            results = iter(batch[0].work(texts, **batch[0].options))
            for job in batch:
                job.results.set_result(list(islice(results, len(job.texts))))
            return
    for job in batch:
        try:
            job.results.set_result(job.work(job.texts, **job.options))
        except Exception as error:
            job.results.set_exception(error)
        except BaseException as panic:  # a Rust library's panic is no Exception, and must not end the thread
            job.results.set_exception(RuntimeError(repr(panic)))
