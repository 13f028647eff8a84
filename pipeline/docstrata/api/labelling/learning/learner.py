"""A sitting's model, which learns in the background and never keeps the next text waiting."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event, RLock, Thread
from typing import Self

from docstrata.api.labelling.learning.judging import Judgement, judge
from docstrata.api.labelling.learning.reader import Reader
from docstrata.api.labelling.learning.records import CHANCE, GIVEN, MODEL, Answer, Doubt, Progress, Question
from docstrata.api.labelling.learning.sheet import Index, Sheet, key_of
from docstrata.api.labelling.learning.trainer import Lesson, Trainer, reading_order
from docstrata.config.resolve import resolve
from docstrata.config.sections import Settings
from docstrata.system.errors import UserError
from docstrata.targets import OneLabel, SeveralLabels

FIRST_MODEL_SECONDS = 4.0
PROBED_TEXTS = 300  # whose language and length choose the encoders
MOST_UNJUDGED = 10  # answers that may arrive without a pause before the curve is drawn again

log = logging.getLogger(__name__)


class Learner:
    """It chooses texts and learns from their answers. Any thread may call it, and it stores no label.

    After `start` it learns in a thread of its own. Without that, it learns when `catch_up` is called.
    """

    def __init__(
        self,
        texts: Sequence[str],
        categories: Mapping[str, str],
        answers: Iterable[Answer] = (),
        several: bool = False,
        settings: Settings | None = None,
        vector_cache: Path | None = None,
    ) -> None:
        """Hash the texts, which may lie on disk, since only a few thousand are held at once.

        `categories` gives each label's description, or "". `answers` are the table's own labels and then
        those of earlier sittings, oldest first. `vector_cache` is a folder that training can share.
        """
        self._texts = texts
        self._several = several
        self._settings = settings or resolve({"data.name": "file", "data.path": "-"})
        self._vector_cache = vector_cache
        self._index = Index(texts)
        if not len(self._index.keys):
            raise UserError("no text has any words, so there is nothing to label; check the text column")

        # The lock guards these.
        self._lock = RLock()
        self._categories = dict(categories)
        self._sheet = Sheet(self._index)
        self._version = 0  # it counts the changes to the two above
        self._question: Question | None = None

        # Only the thread that learns sets these, each at one stroke.
        self._trainer: Trainer | None = None
        self._lesson: Lesson | None = None
        self._judgement = Judgement()
        self._learned_version = -1
        self._judged_version = -1
        self._is_judged = False  # the latest lesson is
        self._is_idle = False
        self._failure: Exception | None = None

        self._thread = Thread(target=self._keep_learning, name="learner", daemon=True)
        self._has_news = Event()
        self._has_begun = Event()
        self._is_closed = False
        for answer in answers:
            self.record(answer)

    def start(self, wait: float = FIRST_MODEL_SECONDS) -> Self:
        """Begin to learn, and wait at most so many seconds for the first model.

        An error within that time is raised. A later one becomes the `problem` of `progress`.
        """
        self._thread.start()
        self._has_begun.wait(wait)
        self._has_begun.set()
        if self._failure is not None:
            raise self._failure
        return self

    def close(self, wait: float = 5.0) -> None:
        """Stop learning, and wait at most so many seconds for the present step to end."""
        self._is_closed = True
        self._has_news.set()
        if self._thread.is_alive():
            self._thread.join(wait)
        elif self._trainer is not None:
            self._trainer.reader.close()

    # Asking.

    def next(self, by_chance: bool = False) -> Question | None:
        """Return the text to label now, which stays the same until it is answered, or None at the end.

        With `by_chance`, chance chooses out of its turn, for as long as it has texts.
        """
        with self._lock:
            if self._question is None or (by_chance and self._question.chosen_by != CHANCE):
                row = self._choose(by_chance)
                self._question = None if row is None else self.question(row)
            return self._question

    def chooser(self, row: int) -> str:
        """Say who would count as having chosen a row, if it were answered now."""
        key = key_of(self._texts[row])
        with self._lock:
            answer = self._sheet.answers.get(key)
            is_due = self._index.row(key) == self._sheet.by_chance()
        if is_due or (answer is not None and answer.chosen_by == CHANCE):
            return CHANCE
        return MODEL

    def question(self, row: int) -> Question:
        """Ask about a row that the user has searched for, or has gone back to."""
        if self.chooser(row) == CHANCE:
            return Question(row, CHANCE, ())
        text = self._texts[row]
        key = key_of(text)
        if self._lesson is None or self._trainer is None:
            return Question(row, MODEL, ())
        guesses = self._lesson.guesser.guesses(text, self._trainer.vectors.get(key))
        return Question(row, MODEL, guesses)

    def _choose(self, by_chance: bool) -> int | None:
        drawn = self._sheet.by_chance()
        lesson = self._lesson
        # Until there is a model, no text is worth more than one that can judge it.
        if drawn is not None and (by_chance or lesson is None or self._sheet.is_chance_turn()):
            return drawn
        chosen = self._sheet.by_model(() if lesson is None else lesson.queue)
        return drawn if chosen is None else chosen

    # Answering.

    def record(self, answer: Answer) -> None:
        """Take a label, a skip or a correction. A label that is no category yet becomes one."""
        if answer.chosen_by not in (CHANCE, MODEL, GIVEN):
            raise UserError(f"chosen_by is {answer.chosen_by!r}, but must be {MODEL}, {CHANCE} or empty")
        if answer.labels is not None and len(answer.labels) != 1 and not self._several:
            raise UserError(f"each text takes one label, but one was given {len(answer.labels)}")
        with self._lock:
            for label in answer.labels or ():
                self._categories.setdefault(label, "")
            self._put(answer.text, answer)

    def forget(self, text: str) -> None:
        """Take back a text's answer, as if it had never been asked."""
        with self._lock:
            if key_of(text) in self._sheet.answers:  # a first answer that could not be saved left none
                self._put(text, None)

    def add_category(self, label: str, description: str = "") -> None:
        """Add a category, or describe one anew. It is guessed from its description before it has a label."""
        with self._lock:
            self._categories[label] = description
            self._note_change()

    def _put(self, text: str, answer: Answer | None) -> None:
        key = key_of(text)
        self._sheet.put(key, answer)
        # An answer that is taken back may be owed to chance before the text that is being asked.
        if self._question and (answer is None or self._question.row == self._index.row(key)):
            self._question = None
        self._note_change()

    def _note_change(self) -> None:
        self._version += 1
        self._has_news.set()

    # Reporting.

    def progress(self) -> Progress:
        """Count the labels, and say how good the model is."""
        with self._lock:
            answers = list(self._sheet.answers.values())
            labelled = [answer for answer in answers if answer.labels is not None]
            counts = Counter(label for answer in labelled for label in answer.labels or ())
            is_reading = self._trainer is None or not self._trainer.has_read_sample
            return Progress(
                counts={label: counts[label] for label in self._categories},
                labelled=len(labelled),
                by_chance=sum(answer.chosen_by == CHANCE for answer in labelled),
                skipped_by_chance=_skipped_by_chance(answers),
                owed_by_chance=self._sheet.owed,
                can_draw=self._sheet.by_chance() is not None,
                remaining=self._sheet.remaining,
                metric=(SeveralLabels if self._several else OneLabel).metric.title,
                curve=self._judgement.curve,
                is_helping=self._judgement.is_helping,
                is_reading=is_reading and self._failure is None,
                is_current=self._is_idle and self._judged_version == self._version,
                problem=None if self._failure is None else str(self._failure) or repr(self._failure),
            )

    def doubts(self) -> list[Doubt]:
        """List the labels that the model doubts, the strongest doubt first. None was chosen by chance."""
        doubts = [] if self._lesson is None else self._lesson.doubts
        with self._lock:
            return [
                doubt
                for doubt in doubts
                if not doubt.answer.is_confirmed
                and self._sheet.answers.get(key_of(doubt.answer.text)) == doubt.answer
            ]

    # Learning.

    def catch_up(self, judging: bool = True) -> None:
        """Do all the waiting work in this thread, as a program does that has not called `start`."""
        while self._step(judging):
            pass

    def _keep_learning(self) -> None:
        try:
            while not self._is_closed:
                self._has_news.clear()
                if not self._step(judging=True):
                    self._has_news.wait()
        except Exception as error:  # the labels matter more than the model, so the sitting goes on
            self._failure = error
            if self._has_begun.is_set() and not self._is_closed:  # or else `start` raises it
                is_bug = not isinstance(error, UserError)
                log.warning("the model has stopped learning: %s", error, exc_info=is_bug)
        finally:
            self._has_begun.set()
            if self._trainer is not None:
                self._trainer.reader.close()

    def _step(self, judging: bool) -> bool:
        """Read a little, and then learn or judge. Return whether there was anything to do."""
        with self._lock:
            version = self._version
            answers = dict(self._sheet.answers)
            categories = dict(self._categories)
        if self._trainer is None:
            self._trainer = self._open_trainer()

        has_worked = self._trainer.read(answers)
        if version != self._learned_version or self._trainer.has_new_texts(answers, self._lesson):
            self._is_idle = False
            self._lesson = self._trainer.learn(answers, categories)
            self._learned_version = version
            self._is_judged = False
            self._has_begun.set()
            has_worked = True

        may_judge = version == self._version or version - self._judged_version >= MOST_UNJUDGED
        if judging and may_judge and self._lesson is not None and not self._is_judged:
            self._judgement = judge(self._lesson.examples, _skipped_by_chance(answers.values()))
            self._judged_version = version
            self._is_judged = True
        self._is_idle = not has_worked
        return has_worked

    def _open_trainer(self) -> Trainer:
        rows = self._index.rows[reading_order(self._index)[:PROBED_TEXTS]]
        sample = [self._texts[row] for row in rows.tolist()]
        reader = Reader(self._settings, sample, self._vector_cache)
        return Trainer(self._texts, self._index, self._several, reader)


def _skipped_by_chance(answers: Iterable[Answer]) -> int:
    return sum(answer.chosen_by == CHANCE and answer.labels is None for answer in answers)
