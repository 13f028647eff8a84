"""One thread runs the model, and takes the requests that arrived meanwhile as its next batch."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import Full
from typing import Any

# A batch stops growing here, so that its first request is not kept long by the later ones.
BATCH_TEXTS, BATCH_CHARACTERS = 64, 50_000

Work = Callable[..., list[Any]]  # from texts and options, a result for each text


@dataclass(eq=False)
class _Job:
    work: Work
    texts: list[str]
    options: dict[str, Hashable]
    results: Future[list[Any]] = field(default_factory=Future)


class Batcher:
    def __init__(self, most_waiting: int) -> None:
        self.waiting: list[_Job] = []
        self._most_waiting, self._is_working = most_waiting, False
        self._lock, self._thread = threading.Lock(), ThreadPoolExecutor(1, "docstrata-model")

    async def run(self, work: Work, texts: list[str], **options: Hashable) -> list[Any]:
        """`work(texts, **options)`, in one call with other requests for the same. Raises `queue.Full`."""
        job = _Job(work, texts, options)
        with self._lock:
            if len(self.waiting) >= self._most_waiting:
                raise Full
            self.waiting.append(job)
            if not self._is_working:
                self._is_working = True
                self._thread.submit(self._work_until_idle)
        return await asyncio.wrap_future(job.results)

    def _work_until_idle(self) -> None:
        while batch := self._next_batch():
            _answer([job for job in batch if job.results.set_running_or_notify_cancel()])

    def _next_batch(self) -> list[_Job]:
        """The oldest request, with as many of its kind as fit."""
        with self._lock:
            self._is_working = bool(self.waiting)
            batch: list[_Job] = []
            texts = characters = 0
            for job in self.waiting:
                if not batch or (job.work, job.options) == (batch[0].work, batch[0].options):
                    texts, characters = texts + len(job.texts), characters + sum(map(len, job.texts))
                    if batch and (texts > BATCH_TEXTS or characters > BATCH_CHARACTERS):
                        break
                    batch.append(job)
            self.waiting = [job for job in self.waiting if job not in batch]
            return batch


def _answer(batch: list[_Job]) -> None:
    if len(batch) > 1:
        with suppress(BaseException):  # each is then tried alone, so that only the one at fault fails
            results = iter(batch[0].work([text for job in batch for text in job.texts], **batch[0].options))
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
