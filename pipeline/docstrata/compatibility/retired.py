"""Released functions and classes that the library no longer uses, in terms of those that it does."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.labels import as_numbers
from docstrata.explain.attribution import explanations, integrate_gradients
from docstrata.inputs.documents import Documents, read_documents
from docstrata.inputs.encoding import EncodedDocuments
from docstrata.inputs.scoring import predict_logits
from docstrata.members.base import Attribution
from docstrata.members.linear import LinearMember
from docstrata.members.network import NetworkMember
from docstrata.members.network_attribution import NetworkAttribution
from docstrata.members.ngrams import NgramMember
from docstrata.ragged.batch import Batch
from docstrata.ragged.reference import ReferenceBackend as Backend
from docstrata.stack.stack import Stack
from docstrata.system.storage import read_selected
from docstrata.targets import DEFAULT_TARGET
from docstrata.targets.mixture import Mixture

AnyModel = Stack


class _ByMember(type):
    holds: str

    def __instancecheck__(cls, model: Any) -> bool:
        return isinstance(model, Stack) and cls.holds in model.members


class _Trained(Stack, metaclass=_ByMember):
    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)


class TrainedModel(_Trained):
    holds = "network"

    def __init__(
        self,
        description: Any,
        network: Any,
        vocabulary: Any,
        parser_weights: bytes | None,
        other_networks: Sequence[Any] = (),
        ngrams: Any = None,
        subwords: Any = None,
        paragraphs: Any = None,
    ) -> None:
        members: Any = {
            "network": NetworkMember([network, *other_networks], vocabulary, subwords, paragraphs)
        }
        members |= {"ngrams": NgramMember(ngrams)} if ngrams and description.fusion else {}
        description.model = description.model.model_copy(update={"fusion": "ngrams" in members})
        super().__init__(description, vocabulary, members, parser_weights)


class TrainedLinear(_Trained):
    holds = "linear"

    def __init__(self, description: Any, linear: Any, vocabulary: Any, paragraphs: Any = None) -> None:
        description.model = description.model.model_copy(update={"recipe": description.model.name})
        super().__init__(description, vocabulary, {"linear": LinearMember(linear, vocabulary, paragraphs)})


def _on(path: Backend, model: Stack) -> Stack:
    members: Any = {name: copy.copy(member) for name, member in model.members.items()}
    for member in members.values():
        member.backend = path
    return Stack(model.description, model.vocabulary, members, model.parser_weights)


def predict_probabilities(model: Stack, path: Backend, tokens: pa.Table, corpus: Any) -> np.ndarray:
    return model.target.probabilities(_on(path, model).logits(Documents(tokens, corpus)))


def with_extras(model: Stack, tokens: pa.Table, corpus: EncodedDocuments) -> EncodedDocuments:
    return member.inputs(Documents(tokens, corpus)) if (member := model.member(NetworkMember)) else corpus


def network_logits(model: Any, path: Backend, corpus: EncodedDocuments) -> np.ndarray:
    return np.mean([predict_logits(each, path, corpus, np.arange(len(corpus))) for each in model.networks], 0)


def fused_probabilities(model: Any, logits: np.ndarray, tokens: pa.Table) -> np.ndarray:
    scores = [logits, model.ngrams.scores([tokens])] if model.description.fusion else [logits]
    return model.target.probabilities(model.mixture.logits(*scores))


def explain_documents(
    model: Stack, path: Backend, texts: Any, tokens: pa.Table, corpus: Any
) -> Iterator[Any]:
    return explanations(_on(path, model), texts, Documents(tokens, corpus))


class Shares(NamedTuple):
    words: Tensor
    paragraphs: Tensor
    slopes: Tensor


def integrate(
    networks: Sequence[Any],
    path: Backend,
    batch: Batch,
    classes: Tensor,
    scale: float = 1.0,
    added: Any = 0.0,
    fixed: Any = 0.0,
) -> Shares:
    own, others = NetworkAttribution(networks, path, batch), Attribution.__new__(Attribution)
    others.slopes = np.zeros(own.scores.shape)
    others.biases, others.scores = (
        others.slopes + torch.as_tensor(each).cpu().numpy() for each in (fixed, fixed + added)
    )
    mixture = Mixture(scales=[scale, 1], biases=[0], shares=[])
    integrate_gradients([own, others], mixture, DEFAULT_TARGET, classes.cpu().numpy())
    paragraphs = own.totals[-1]
    return Shares(
        paragraphs.new_tensor(own.contributions().words), paragraphs, paragraphs.new_tensor(others.slopes)
    )


def integrated_gradients(network: Any, path: Backend, batch: Batch, classes: Tensor) -> Tensor:
    return integrate([network], path, batch, classes).words


def log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    others = logits.scatter(1, classes[:, None], -torch.inf).logsumexp(1)
    return logits.gather(1, classes[:, None])[:, 0] - others


def read_encoded(
    work: Workspace, rows: np.ndarray, vocabulary: Any, model: ModelSettings
) -> EncodedDocuments:
    shards = read_documents(work, rows, vocabulary, model, stored=False)
    return EncodedDocuments.concatenate(shard.encoded for shard in shards)


def model_inputs(work: Workspace, rows: np.ndarray, model: Stack) -> Iterator[tuple[pa.Table, Any]]:
    for shard in read_documents(work, rows, model.vocabulary, model.description.model):
        yield shard.tokens, with_extras(model, shard.tokens, shard.encoded)


def linear_inputs(work: Workspace, rows: np.ndarray, model: ModelSettings) -> Iterator[pa.Table]:
    from docstrata.members.linear_fitting import linear_source

    table, column = linear_source(model)
    return filter(len, read_selected(work.table(table), rows, [column]))


def linear_scores(work: Workspace, rows: np.ndarray, model: Stack) -> np.ndarray:
    shards = read_documents(work, rows, model.vocabulary, model.description.model)
    return np.concatenate(list(map(model.members["linear"].scores, shards)))


def untrained_model(work: Workspace, classes: list[str], device: torch.device) -> Stack:
    from docstrata.members.network_fitting import build
    from docstrata.stack.fitting import empty_stack

    stack, task = empty_stack(work, device)
    stack.description.labels = classes
    networks, subwords = build(replace(task, target=stack.target), device)
    stack.members["network"] = NetworkMember(
        networks, stack.vocabulary, subwords, task.paragraphs(task.stored)
    )
    stack.members |= {"ngrams": NgramMember.fit(task).member} if task.settings.fusion else {}
    return stack


def train_linear(work: Workspace, on_epoch: Callable[[Any], None] | None) -> None:
    from docstrata.steps import train

    train.run(work, on_epoch)


def predict_batches(model: Any, folder: Path, batches: Iterable[pa.Table]) -> Iterator[Any]:
    from docstrata.api.bulk import predict_stream

    return predict_stream(model, batches)


def predict_shard(folder: Any, documents: pa.Table) -> pa.Table:
    from docstrata import load

    return load(folder.local(), "cpu").predict_table(documents["text"].to_pylist())


def mean_absolute_error(
    truth: Sequence[str], predicted: Sequence[str], labels: Sequence[str]
) -> float | None:
    is_rating = len(labels) >= 3 and as_numbers([*labels, *set(truth)]) is not None
    gaps = np.subtract(as_numbers(truth) or [], as_numbers(predicted) or []) if is_rating else None
    return None if gaps is None else float(np.abs(gaps).mean())
