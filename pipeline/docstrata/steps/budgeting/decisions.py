"""Settle the `auto` settings that decide a run's length, and say what was left out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from docstrata.config.presets import WITHOUT_NETWORK
from docstrata.config.sections import EmbedSettings, ModelSettings, Overrides, TrainSettings
from docstrata.members.network.training.schedule import Schedule
from docstrata.steps.budgeting.costs import Costs

AIM = 0.9  # the share of a budget that the estimates may fill
_TOO_FEW_PIECES = (96, 64, 48, 32)  # for the encoder to be worth its time, unless the user asked for it
PIECE_LIMITS: tuple[int | str, ...] = (
    "all",
    4096,
    2048,
    1024,
    768,
    512,
    384,
    256,
    192,
    128,
    *_TOO_FEW_PIECES,
)
# With no budget, the encoder reads at most so many pieces on average, unless that needs a lower limit.
MEAN_PIECES, LOWEST_AUTO_LIMIT = 900, 1024
# With no budget, fewer documents than this, labelled or not, are not worth a network.
DOCUMENTS_FOR_NETWORK = 2000


@dataclass
class Budget:
    """Its parts are settled in the order of their worth."""

    costs: Costs
    model: ModelSettings
    train: TrainSettings
    embed: EmbedSettings
    has_gpu: bool
    decided: Overrides = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # in words, by the setting
    spent: float = 0.0

    def settle(self) -> None:
        model, has_encoder = self.model, self.model.encoder != "none"
        self.spent = self.costs.least()
        if model.network is True and self.train.time != "auto":
            self._settle_network(self._left() / (2 if has_encoder else 1), required=True)
        if model.ngram_search == "auto":
            self._settle_search()
        else:
            self.spent += self.costs.ngram_search() * model.ngram_search
        limit = self._settle_encoder() if has_encoder else None
        if model.network == "auto":
            sizes = self.costs.sizes
            is_large = sizes.train + sizes.unlabelled >= DOCUMENTS_FOR_NETWORK
            self._settle_network(self._left() if is_large or self.train.time != "auto" else 0, required=False)
        if limit and model.tune_encoder == "auto":
            cost = self.costs.tuning(limit, self.has_gpu)
            affordable = self.has_gpu if self.train.time == "auto" else cost <= self._left()
            self._take("model.tune_encoder", affordable, "fine-tuning the encoder", cost)

    def notes(self) -> Iterator[str]:
        if (time := self.train.time) != "auto":
            yield f"the run should take about {duration(self.spent)}, of a budget of {duration(time)}"
        for key, what in self.left_out.items():
            yield f"left out: {what}; about --time {duration(self._time_for(key))} would add it"

    def _time_for(self, key: str) -> float:
        """About the least budget from which on that is not left out."""

        def leaves_out(seconds: float) -> bool:
            larger = replace(
                self, train=self.train.model_copy(update={"time": seconds}), decided={}, left_out={}
            )
            larger.settle()
            return key in larger.left_out or (key.endswith("tune_encoder") and key not in larger.decided)

        seconds = 1e4 * self.spent
        while seconds > self.spent and not leaves_out(seconds / 1.05):
            seconds /= 1.05
        return seconds

    def _left(self) -> float:
        return math.inf if self.train.time == "auto" else AIM * self.train.time - self.spent

    def _take(self, key: str, affordable: bool, what: str, cost: float) -> None:
        self.decided[key] = bool(affordable)
        if affordable:
            self.spent += cost
        else:
            self.left_out[key] = what

    def _settle_search(self) -> None:
        """The encoder is worth more, so the search takes at most a quarter of what both would need."""
        cost, left = self.costs.ngram_search(), self._left()
        rest = self.costs.encoder(self.model.encoder_pieces) if self.model.encoder != "none" else 0
        what = "character n-grams, and the search for the linear models' strengths"
        what += "" if self.model.fusion else ", in the baseline"
        self._take("model.ngram_search", cost <= max(left / 4, left - rest), what, cost)

    def _settle_encoder(self) -> int | str | None:
        """The most pieces that it reads, or None if it is left out."""
        costs, model = self.costs, self.model
        if model.encoder_pieces != "auto":
            limits: list[int | str] = [model.encoder_pieces]
        elif self.train.time == "auto":
            limits = [
                each
                for each in PIECE_LIMITS
                if costs.mean_pieces(each) <= MEAN_PIECES or each == LOWEST_AUTO_LIMIT
            ]
        else:
            limits = [each for each in PIECE_LIMITS if self._encoder_cost(each) <= self._left()]
        if model.encoder_is_optional and (not limits or limits[0] in _TOO_FEW_PIECES):
            self.decided["model.encoder"] = "none"
            self.left_out["model.encoder"] = "the encoder"
            return None
        limit = self.decided["model.encoder_pieces"] = limits[0] if limits else PIECE_LIMITS[-1]
        self.spent += self._encoder_cost(limit)
        if model.encoder_pieces == "auto" and (
            unread := 1 - costs.mean_pieces(limit) / costs.mean_pieces("all")
        ):
            what = f"{unread:.0%} of the text, since the encoder reads at most {limit:,} pieces of a document"
            self.left_out["model.encoder_pieces"] = what
        return limit

    def _encoder_cost(self, limit: int | str) -> float:
        return self.costs.encoder(limit) + self.costs.tuning(limit, self.has_gpu) * (
            self.model.tune_encoder is True
        )

    def _settle_network(self, seconds: float, required: bool) -> None:
        def cost(changes: Overrides) -> float:
            return self.costs.network(self.model, self.train.model_copy(update=changes), self.embed)

        choices = list(self._shorter_trainings(required))
        if required:  # past the budget in any case, it is not worth spoiling for a small saving
            seconds = max(seconds, 1.25 * cost(choices[-1]))
        fitting = [changes for changes in choices if cost(changes) <= seconds]
        if not fitting:
            self.decided |= WITHOUT_NETWORK
            self.left_out["model.network"] = "the network"
            return
        changes = fitting[0]
        self.decided |= {"model.network": True} | {f"train.{key}": value for key, value in changes.items()}
        self.spent += cost(changes)
        if changes:
            self.left_out["train.epochs"] = "the rest of the network's training"

    def _shorter_trainings(self, required: bool) -> Iterator[Overrides]:
        """From the whole training down. A number of epochs that was given stands."""
        yield {}
        if self.train.epochs != "auto" or self.train.epoch_steps != "all":
            return
        schedule = Schedule.of(self.train, self.costs.sizes.train)
        shorter = {"self_training": 0} if self.train.self_training else {}
        for epochs in range(schedule.epochs, 0 if required else schedule.epochs // 2, -1):
            yield shorter | {"epochs": epochs}
        steps = self.costs.sizes.train // schedule.batch_size
        while required and (steps := steps * 3 // 4) >= 10:
            yield shorter | {"epochs": 1, "epoch_steps": steps}


def duration(seconds: float) -> str:
    """As --time takes it, rounded up."""
    if seconds <= 120:
        return f"{math.ceil(seconds)}s"
    return f"{math.ceil(seconds / 60)}m" if seconds <= 7200 else f"{math.ceil(seconds / 3600)}h"
