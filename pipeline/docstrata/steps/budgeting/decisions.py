"""Decide the `auto` settings that set a run's length, and say what was left out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from docstrata.config.presets import WITHOUT_NETWORK
from docstrata.config.sections import EmbedSettings, ModelSettings, Overrides, TrainSettings
from docstrata.members.encoder.slots import FIRST, SECOND, THIRD
from docstrata.members.inputs.pool import UNLABELLED_PIECES
from docstrata.members.network.training.schedule import Schedule
from docstrata.steps.budgeting import contrastive
from docstrata.steps.budgeting.costs import Costs
from docstrata.system.errors import UserError

AIM = 0.9  # the share of a budget that the estimates may fill
AMPLE = 1e4  # so many times the estimate would buy all that any budget can
# With so few pieces the encoder is not worth its time, unless the user asked for it.
_TOO_FEW_PIECES = (96, 64, 48, 32)
_ENOUGH_PIECES = (4096, 2048, 1024, 768, 512, 384, 256, 192, 128)
PIECE_LIMITS: tuple[int | str, ...] = ("all", *_ENOUGH_PIECES, *_TOO_FEW_PIECES)
# With no budget, the encoder reads at most so many pieces on average, unless that needs a lower limit.
MEAN_PIECES = 900
LOWEST_AUTO_LIMIT = 1024
# With no budget, fewer documents than this, labelled or not, are not worth a network.
DOCUMENTS_FOR_NETWORK = 2000
# With no budget, the members teach each other on as many unlabelled rows as the reference machine reads in
# this time, but on no fewer and no more than these.
TEACHING_SECONDS = 120
AUTO_TEACHING_ROWS = (4000, 12_000)
FEWEST_TEACHING_ROWS = 200  # a budget that allows fewer leaves them out, unless there is nothing else
_NEED_ENCODER = ("model.encoder_2", "model.encoder_3", "model.contrastive_steps", "model.tune_encoder")


@dataclass
class Budget:
    """A budget spends `train.time` on the parts of a run, in the order of their worth."""

    costs: Costs
    model: ModelSettings
    train: TrainSettings
    embed: EmbedSettings
    has_gpu: bool
    has_few_labels: bool = False  # too few for any member but those that the categories can teach
    # The name and the relative cost of each further encoder that was exported, by its member's name.
    further: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    decided: Overrides = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # in words, by the setting
    spent: float = 0.0

    def decide(self) -> None:
        """Fill in `decided`, `left_out` and `spent`."""
        model = self.model
        has_encoder = model.encoder != "none"
        has_time_limit = self.train.time != "auto"
        self.spent = self.costs.least()
        if model.student:
            self.spent += self.costs.teaching(0, encoders=0)
        if self.has_few_labels:
            self._decide_without_labels()
            return
        if model.network is True and has_time_limit:
            share = 0.5 if has_encoder else 1
            self._decide_network(share * self._seconds_left(), required=True)
        if model.ngram_search == "auto":
            self._decide_search()
        elif model.ngram_search:
            self.spent += self.costs.ngram_search()
        most_pieces = None
        encoders = 0.0
        if has_encoder:
            most_pieces = self._decide_encoder()
        if most_pieces:
            encoders = 1 + self._decide_further_encoders(most_pieces)
        if model.student:
            self._decide_teaching(encoders)
        is_contrastive = most_pieces is not None and self._decide_contrastive(most_pieces)
        if model.network == "auto":
            sizes = self.costs.sizes
            n_unlabelled = 0 if model.student else sizes.unlabelled  # the student makes more of them
            # A network adds little to a tuned encoder on a small table of short texts, whatever the time.
            if (has_time_limit and not is_contrastive) or sizes.train + n_unlabelled >= DOCUMENTS_FOR_NETWORK:
                self._decide_network(self._seconds_left(), required=False)
            else:
                self._leave_out_network()
        if is_contrastive and model.tune_encoder == "auto":
            self.decided["model.tune_encoder"] = False
        elif most_pieces and model.tune_encoder == "auto":
            cost = self.costs.tuning(most_pieces, self.has_gpu)
            affordable = cost <= self._seconds_left() if has_time_limit else self.has_gpu
            self._switch("model.tune_encoder", affordable, "fine-tuning the encoder", cost)

    def notes(self) -> Iterator[str]:
        """Say how long the run should take, and what budget would add each part that is left out."""
        time = self.train.time
        if time != "auto":
            yield f"the run should take about {duration(self.spent)}, of a budget of {duration(time)}"
        for key, part in self.left_out.items():
            if not self._leaves_out(key, AMPLE * self.spent):
                yield f"left out: {part}; about --time {duration(self._time_for(key))} would add it"

    def _time_for(self, key: str) -> float:
        """Find about the least budget from which on that setting's part is not left out."""
        seconds = AMPLE * self.spent
        while seconds > self.spent and not self._leaves_out(key, seconds / 1.05):
            seconds /= 1.05
        return seconds

    def _leaves_out(self, key: str, seconds: float) -> bool:
        other = replace(self, train=self.train.model_copy(update={"time": seconds}), decided={}, left_out={})
        other.decide()
        if key in _NEED_ENCODER and other.decided.get("model.encoder") == "none":
            return True
        if key == "model.tune_encoder":  # contrastive tuning may have taken its place
            return not other.decided[key]
        return key in other.left_out

    def _seconds_left(self) -> float:
        if self.train.time == "auto":
            return math.inf
        return AIM * self.train.time - self.spent

    def _switch(self, key: str, affordable: bool, part: str, cost: float) -> None:
        self.decided[key] = bool(affordable)
        if affordable:
            self.spent += cost
        else:
            self.left_out[key] = part

    def _decide_without_labels(self) -> None:
        self.decided |= WITHOUT_NETWORK | {"model.fusion": False, "model.tune_encoder": False}
        most_pieces = next(self._affordable_limits(), UNLABELLED_PIECES)
        self.decided["model.encoder_pieces"] = most_pieces
        self._decide_teaching(1 + self._decide_further_encoders(most_pieces))
        self._decide_contrastive(most_pieces)

    def _decide_further_encoders(self, most_pieces: int | str) -> float:
        """Return the cost of those that run, against the first's. Each may take half of what is left."""
        n_unlabelled = 0
        if self.model.student:
            n_unlabelled = min(self.costs.sizes.unlabelled, AUTO_TEACHING_ROWS[0])
        total = 0.0
        for member, part in ((SECOND, "a second encoder"), (THIRD, "a larger encoder")):
            key = f"model.{member}"
            if member not in self.further:
                self.decided[key] = "none"
                continue
            ratio = self.further[member]["cost"]
            cost = ratio * self.costs.encoder(most_pieces)
            teaching = n_unlabelled * self.costs.unlabelled_row(1 + total + ratio)
            if getattr(self.model, member) == "auto":
                if cost > (self._seconds_left() - teaching) / 2:
                    self.decided[key] = "none"
                    self.left_out[key] = part
                    continue
                self.decided[key] = self.further[member]["name"]
            self.spent += cost
            total += ratio
        return total

    def _decide_contrastive(self, most_pieces: int | str) -> bool:
        """Tell whether a copy of the encoder is tuned. A number of steps that was given stands."""
        steps = self.model.contrastive_steps
        obstacle = contrastive.obstacle(self.model, self.costs.sizes, self.has_few_labels)
        original = self._contrastive_original(most_pieces)
        size = self._size(original)
        if steps != "auto":
            if steps and obstacle:
                raise UserError(f"model.contrastive_steps {obstacle}; leave it at auto")
        elif obstacle or not contrastive.suits(self.model, self.costs.sizes):
            steps = 0
        else:
            seconds = self._seconds_left()
            if self.train.time == "auto":
                n_teaching = self.decided.get("train.teaching_rows", 0)
                seconds = contrastive.default_seconds(self.model, self.costs.sizes, n_teaching)
            steps = contrastive.affordable_steps(self.costs, seconds, most_pieces, self.has_gpu, size)
            if not steps:
                self.left_out["model.contrastive_steps"] = "contrastive tuning of the encoder"
        self.decided["model.contrastive_steps"] = steps
        if steps:
            self.decided["model.contrastive_encoder"] = original
            self.spent += self.costs.contrastive(steps, most_pieces, self.has_gpu, size)
        return bool(steps)

    def _contrastive_original(self, most_pieces: int | str) -> str:
        """The larger encoder gains more from tuning, if the time allows half of the useful steps."""
        asked = self.model.contrastive_encoder
        if asked != "auto":
            if not self._size(asked):
                raise UserError(
                    f"model.contrastive_encoder is {asked}, which this run lacks; set model.{asked}"
                )
            return asked
        size = self._size(THIRD)
        if size <= 1 or self.train.time == "auto" or self.model.contrastive_steps != "auto":
            return FIRST
        steps = contrastive.affordable_steps(
            self.costs, self._seconds_left(), most_pieces, self.has_gpu, size
        )
        if 2 * steps >= contrastive.useful_steps(self.costs.sizes):
            return THIRD
        return FIRST

    def _size(self, member: str) -> float:
        """Return a frozen encoder's cost against the first's, or 0 if it does not run."""
        if member == FIRST:
            return 1
        if self.decided.get(f"model.{member}") == "none":
            return 0
        return self.further[member]["cost"]

    def _decide_teaching(self, encoders: float) -> None:
        """Decide how many of the unlabelled rows are read. A number that was given stands."""
        n_unlabelled = self.costs.sizes.unlabelled
        per_row = self.costs.unlabelled_row(encoders)
        if self.train.teaching_rows != "auto":
            most = self.train.teaching_rows
        elif self.train.time == "auto":
            fewest, most = AUTO_TEACHING_ROWS
            most = min(max(int(TEACHING_SECONDS / per_row), fewest), most)
        else:
            most = int(self._seconds_left() / per_row)
            if most < FEWEST_TEACHING_ROWS:
                most = FEWEST_TEACHING_ROWS if self.has_few_labels else 0
        n_read = min(most, n_unlabelled)
        self.decided["train.teaching_rows"] = n_read
        self.spent += n_read * per_row
        if n_read < n_unlabelled and self.train.teaching_rows == "auto":
            part = f"{n_unlabelled - n_read:,} of the {n_unlabelled:,} unlabelled rows"
            self.left_out["train.teaching_rows"] = part

    def _decide_search(self) -> None:
        """The encoder is worth more, so the search takes what that leaves, or else a quarter at most."""
        cost = self.costs.ngram_search()
        left = self._seconds_left()
        spare = left
        if self.model.encoder != "none":
            spare -= self.costs.encoder(self.model.encoder_pieces)
        part = "character n-grams, and the search for the linear models' strengths"
        if not self.model.fusion:
            part += ", in the baseline"
        self._switch("model.ngram_search", cost <= max(left / 4, spare), part, cost)

    def _decide_encoder(self) -> int | str | None:
        """Return the most pieces that it reads, or None if it is left out."""
        limit = next(self._affordable_limits(), PIECE_LIMITS[-1])
        if self.model.encoder_is_optional and limit in _TOO_FEW_PIECES:
            self.decided["model.encoder"] = "none"
            self.left_out["model.encoder"] = "the encoder"
            return None
        self.decided["model.encoder_pieces"] = limit
        self.spent += self._encoder_cost(limit)
        unread = 1 - self.costs.mean_pieces(limit) / self.costs.mean_pieces("all")
        if self.model.encoder_pieces == "auto" and unread:
            part = f"{unread:.0%} of the text, since the encoder reads at most {limit:,} pieces of a document"
            self.left_out["model.encoder_pieces"] = part
        return limit

    def _affordable_limits(self) -> Iterator[int | str]:
        """Yield limits on the encoder's pieces, from the highest down. One that the user gave stands."""
        if self.model.encoder_pieces != "auto":
            yield self.model.encoder_pieces
            return
        for limit in PIECE_LIMITS:
            if self.train.time == "auto":
                affordable = self.costs.mean_pieces(limit) <= MEAN_PIECES or limit == LOWEST_AUTO_LIMIT
            else:
                affordable = self._encoder_cost(limit) <= self._seconds_left()
            if affordable:
                yield limit

    def _encoder_cost(self, limit: int | str) -> float:
        cost = self.costs.encoder(limit)
        if self.model.tune_encoder is True:
            cost += self.costs.tuning(limit, self.has_gpu)
        return cost

    def _decide_network(self, seconds: float, required: bool) -> None:
        trainings = list(self._shorter_trainings(required))
        if required:  # past the budget in any case, it is not worth spoiling for a small saving
            seconds = max(seconds, 1.25 * self._network_cost(trainings[-1]))
        affordable = [changes for changes in trainings if self._network_cost(changes) <= seconds]
        if not affordable:
            self._leave_out_network()
            return
        changes = affordable[0]
        self.decided["model.network"] = True
        for name, value in changes.items():
            self.decided[f"train.{name}"] = value
        self.spent += self._network_cost(changes)
        if changes:
            self.left_out["train.epochs"] = "the rest of the network's training"

    def _leave_out_network(self) -> None:
        self.decided |= WITHOUT_NETWORK
        self.left_out["model.network"] = "the network"

    def _network_cost(self, changes: dict[str, int]) -> float:
        return self.costs.network(self.model, self.train.model_copy(update=changes), self.embed)

    def _shorter_trainings(self, required: bool) -> Iterator[dict[str, int]]:
        """Yield changes to the `train` section, from none down. A number of epochs that was given stands."""
        yield {}
        if self.train.epochs != "auto" or self.train.epoch_steps != "all":
            return
        schedule = Schedule.of(self.train, self.costs.sizes.train)
        shorter = {}
        if self.train.self_training:
            shorter["self_training"] = 0
        too_few_epochs = 0 if required else schedule.epochs // 2
        for epochs in range(schedule.epochs, too_few_epochs, -1):
            yield shorter | {"epochs": epochs}
        if not required:
            return
        steps_in_epoch = self.costs.sizes.train // schedule.batch_size
        steps = steps_in_epoch * 3 // 4
        while steps >= 10:
            yield shorter | {"epochs": 1, "epoch_steps": steps}
            steps = steps * 3 // 4


def duration(seconds: float) -> str:
    """Spell a time as --time takes it, rounded up."""
    if seconds <= 120:
        return f"{math.ceil(seconds)}s"
    if seconds <= 7200:
        return f"{math.ceil(seconds / 60)}m"
    return f"{math.ceil(seconds / 3600)}h"
