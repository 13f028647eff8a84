"""Each lever from a file of ratings to a saved model, with the default preset and with a paper's."""

import shutil
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from scipy.special import logit, softmax

import docstrata
from docstrata.cli.parse import Format, parse
from docstrata.config.resolve import resolve
from docstrata.config.workspace import Workspace
from docstrata.discourse.conversion import converted_table
from docstrata.members.inputs.documents import Documents, read_documents
from docstrata.members.inputs.encoding import encode
from docstrata.members.inputs.extras import PARAGRAPHS, SUBWORD_VECTORS, TRANSFORMED
from docstrata.ragged.reference import ReferenceBackend
from docstrata.steps.workflow.cache import StepCache
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.storage import SHARD_ROWS, read_json
from docstrata.text.tokenize import tokenize
from tests.corpora import OPINIONS, QUICK, THINGS, reviews, write_csv
from tests.extras import skip_without_gensim
from tests.tiny_transformer import tiny_transformer

RATINGS = {
    "1": OPINIONS["neg"],
    "2": ["fair", "plain", "average", "usual", "middling"],
    "10": OPINIONS["pos"],
}
PARTS = ["train"] * 36 + ["dev"] * 12 + ["test"] * 12 + [""] * 12
LABELS = [list(RATINGS)[row % 3] for row in range(len(PARTS))]
TEXTS = [
    f"Although it rained, we saw the {THINGS[row % 8]}. The {THINGS[row // 9]} was {RATINGS[label][row % 5]}"
    + ("." if row % 2 else ", because it had just opened!")
    for row, label in enumerate(LABELS)
]
ROWS = [(f"d{row}", TEXTS[row], LABELS[row] if part else "", part) for row, part in enumerate(PARTS)]
NEW = ["The soup was delicous, said Zed.", "", "?!", "xyzzy", *reviews(2)[0]]
BRIEF = QUICK | {"train.epochs": 2, "embed.threads": 1, "embed.epochs": 5, "report.mistakes": 2}

SPELLING = {"model.subword_vectors": True, "model.paragraph_vector": 4, "model.word_dropout": 0.1}
RATED = {"model.members": 2, "train.ordinal": True, "train.self_training": 1, "train.schedule": "linear"}
FROZEN = {"model.transformer": "TRANSFORMER", "model.members": 2, "train.self_training": 1}
TUNED = {"model.transformer": "TRANSFORMER", "model.tune_transformer": True, "train.adversarial": 0.5}
BORROWED = {"embed.path": "VECTORS", "parse.path": "TREES", "model.members": 2, "model.freeze_vectors": True}
HAN, FULL, FUSED = {"model.name": "han"}, {"model.name": "discourse-full"}, {"model.fusion": True}
# Two steps an epoch, where a case trains several networks and no test needs them to have learned.
FEW_STEPS = {"train.batch_size": 18}
CASES = {
    "strata": {},
    "strata-spelling-rated": SPELLING | RATED | FEW_STEPS,
    "full-spelling-rated-fused": FULL | SPELLING | RATED | FUSED | FEW_STEPS,
    "han-spelling": HAN | SPELLING | {"train.adversarial": 0.5},
    "strata-frozen": FROZEN | FEW_STEPS | {"model.paragraph_vector": 4},
    "full-frozen": FULL | FROZEN | FEW_STEPS,
    "encoder-tree": FEW_STEPS | {"model.name": "discourse-encoder", "model.transformer": "TRANSFORMER"},
    "strata-tuned": TUNED | FEW_STEPS | {"model.members": 2},
    "han-tuned": HAN | TUNED,
    "strata-borrowed": BORROWED | FEW_STEPS,
    "full-borrowed": FULL | BORROWED | FEW_STEPS,
    "german": FEW_STEPS | {"tokenize.language": "de"},
}
REPORTED = {"strata-frozen"}


@dataclass
class Run:
    work: Workspace
    classifier: docstrata.Classifier


def run_steps(folder, cache_folder, rows, chosen, target="evaluate", **options):
    """A copy of the workspace, in `folder`."""
    if chosen.get("model.paragraph_vector"):
        skip_without_gensim()
    folder.mkdir(exist_ok=True)
    path = write_csv(cache_folder.with_name("ratings.csv"), ["id", "text", "label", "part"], rows)
    file = {"data.name": "file", "data.path": str(path), "data.id": "id", "data.split": "part"}
    with open_runner(resolve(file | BRIEF | chosen), StepCache(cache_folder)) as runner:
        runner.run(target, **options)
        shutil.copytree(runner.work.root, folder / "work")
    return Workspace(folder / "work", folder)


@pytest.fixture(scope="module")
def cache_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("levers") / "cache"


@pytest.fixture(scope="module")
def trained(cache_folder):
    root = cache_folder.parent

    def vectors():
        return run("han-spelling").work.table("vectors")

    def trees():
        table = write_csv(root / "some.csv", ["text"], [[text] for text in TEXTS[:50]])
        parse(table, Format.RS3, out=root / "trees", text=["text"])
        return root / "trees"

    def transformer():
        return tiny_transformer(
            root / "transformer", [*THINGS, *chain(*RATINGS.values()), "the", "was", "it"]
        )

    @cache
    def run(case):
        makers = {"VECTORS": vectors, "TREES": trees, "TRANSFORMER": transformer}
        chosen = {
            key: str(makers[value]()) if value in makers else value for key, value in CASES[case].items()
        }
        work = run_steps(root / case, cache_folder, ROWS, chosen, report=case in REPORTED)
        # A model folder must stand without them.
        for name in ("transformer", "trees"):
            shutil.rmtree(root / name, ignore_errors=True)
        return Run(work, docstrata.load(work.model, "cpu"))

    return run


def as_read(model, texts, parser):
    tokens = tokenize(texts, model.description.tokenize.language)
    trees = None
    if model.description.trees != "none":
        trees = converted_table(parser.parse(tokens), model.description.conversion)
    encoded = encode(tokens, trees, model.vocabulary, model.description.model)
    return tokens, model.members["network"].inputs(Documents([""] * len(tokens), tokens, encoded))


@pytest.fixture(scope="module")
def parser():
    from docstrata.discourse.parser import Parser
    from docstrata.discourse.weights import SHIPPED_WEIGHTS

    return Parser.load(SHIPPED_WEIGHTS, "cpu")


@pytest.mark.parametrize("case", CASES)
def test_the_evaluate_step_predicts_what_the_classifier_does(trained, case):
    run = trained(case)
    stored = pq.read_table(run.work.table("predictions")).to_pydict()
    assert stored["id"] == [f"d{row}" for row in range(48, 60)]
    np.testing.assert_allclose(stored["probabilities"], run.classifier.predict_proba(TEXTS[48:60]), atol=1e-4)
    scores = read_json(run.work.metrics / "test.json")
    errors = [
        abs(int(guess) - int(truth)) for guess, truth in zip(stored["label"], LABELS[48:60], strict=True)
    ]
    assert scores["mean_absolute_error"] == pytest.approx(np.mean(errors))
    assert ("network_weight" in scores) == run.classifier.description.model.fusion
    if case in REPORTED:
        page = (run.work.data / "report.html").read_text(encoding="utf-8")
        assert "its network alone" in page and f"error is {np.mean(errors):.3f}" in page

    # The weights that were saved are those that validation chose.
    model, stored = run.classifier.model, safetensors.numpy.load_file(run.work.arrays("ngram_scores"))
    chances = run.classifier.predict_proba(TEXTS[36:48])
    if stored:  # the n-grams have since learned from these documents, so their held-out scores stand in
        change = stored["scores"][36:48] - model.members["ngrams"].ngrams.scores([tokenize(TEXTS[36:48])])
        chances = softmax(np.log(chances) + model.mixture.scales[1] * change, axis=1)
    chances = chances[np.arange(12), np.arange(12) % 3]
    loss = read_json(run.work.data / "history.json")["validation"]["loss"]
    assert -np.log(chances).mean() == pytest.approx(loss, abs=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_a_saved_model_gives_the_same_output_in_any_batch(trained, case, tmp_path):
    classifier = trained(case).classifier
    together = classifier.predict_proba(NEW)
    assert np.isfinite(together).all() and classifier.labels == ["1", "2", "10"]
    classifier.save(tmp_path / "again")
    np.testing.assert_array_equal(docstrata.load(tmp_path / "again", "cpu").predict_proba(NEW), together)
    alone = [classifier.predict_proba([text])[0] for text in NEW[:4]]
    np.testing.assert_allclose(alone, together[:4], atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_an_explanation_accounts_for_the_log_odds(trained, parser, case):
    classifier = trained(case).classifier
    model, mixture = classifier.model, classifier.description.mixture
    explanations, chances = list(classifier.explain_all(NEW)), classifier.predict_proba(NEW)

    # The prior is what the model makes of the same units, with every input at zero.
    batch = as_read(model, NEW, parser)[1].batch(np.arange(len(NEW)))
    if model.members["network"].paragraphs:
        batch = replace(batch, extras=batch.extras | {PARAGRAPHS: 0 * batch.extras[PARAGRAPHS]})
    with torch.no_grad():
        blank = [
            each(batch, ReferenceBackend(), 0 * each.read(batch).gather()).logits
            for each in model.members["network"].networks
        ]
    blank = np.mean(blank, 0, dtype=float)
    if mixture:
        blank = (
            mixture.scales[0] * blank
            + mixture.scales[1] * model.members["ngrams"].ngrams.biases
            + mixture.biases
        )
    priors = logit(softmax(blank / classifier.description.temperature, axis=1))

    assert [each.label for each in explanations] == classifier.predict(NEW)
    for each, row, prior in zip(explanations, chances, priors, strict=True):
        sources = each.sources
        given = classifier.labels.index(each.label)  # a threshold may prefer it to a likelier label
        assert ("ngrams" in sources, "paragraph_vector" in sources) == (
            bool(mixture),
            bool(model.members["network"].paragraphs),
        )
        assert sum(sources.values()) == pytest.approx(logit(row[given]), abs=1e-3)
        assert sources["prior"] == pytest.approx(prior[given], abs=0.02)
        if each.words:
            from_ngrams = sum(word.ngram_contribution for word in each.words)
            assert from_ngrams == pytest.approx(sources.get("ngrams", 0), abs=1e-3)
            total = sum(word.contribution for word in each.words)
            assert total == pytest.approx(sources["network"] + from_ngrams, abs=1e-3)
    assert classifier.explain("").sources == pytest.approx(explanations[1].sources, abs=1e-4)


@pytest.mark.parametrize("case", ["strata-borrowed", "full-frozen"])
def test_members_differ_and_the_prediction_is_their_mean(trained, parser, case):
    classifier = trained(case).classifier
    model, mixture = classifier.model, classifier.description.mixture
    tokens, corpus = as_read(model, NEW, parser)
    with torch.no_grad():
        first, second = (
            each(corpus.batch(np.arange(6)), ReferenceBackend()).logits
            for each in model.members["network"].networks
        )
    assert not torch.allclose(first, second, atol=0.01)
    logits = (first + second).numpy() / 2 / classifier.description.temperature
    if mixture:
        logits = (
            mixture.scales[0] * logits
            + mixture.scales[1] * model.members["ngrams"].ngrams.scores([tokens])
            + mixture.biases
        )
    np.testing.assert_allclose(classifier.predict_proba(NEW), softmax(logits, axis=1), atol=1e-4)


@pytest.mark.parametrize(
    ("case", "name", "copies"),
    [
        ("strata-borrowed", "vectors", 1),
        ("strata-spelling-rated", "vectors", 2),
        ("strata-frozen", "word_embeddings.weight", 1),
        ("strata-tuned", "word_embeddings.weight", 2),
    ],
)
def test_what_is_frozen_is_stored_once(trained, case, name, copies):
    weights = safetensors.torch.load_file(trained(case).work.model / "weights.safetensors")
    assert sum(key.endswith(name) for key in weights) == copies and "1.output.weight" in weights


@pytest.mark.parametrize(("case", "frozen"), [("strata-frozen", True), ("han-tuned", False)])
def test_only_a_tuned_transformer_moves(trained, case, frozen):
    run = trained(case)
    start = safetensors.torch.load_file(run.work.arrays("transformer"))
    weights = run.classifier.model.members["network"].networks[0].transformer.state_dict()
    largest = max((tensor - start[name]).abs().max().item() for name, tensor in weights.items())
    assert largest == 0 if frozen else 0 < largest < 1e-3  # ten steps at its own small rate


def test_a_frozen_transformers_stored_output_is_its_live_one(trained):
    run, rows = trained("strata-frozen"), np.arange(len(ROWS)) % 5 > 0
    model = run.classifier.model
    reading = (run.work, rows, model.vocabulary, model.description.model)
    [stored] = map(model.members["network"].inputs, read_documents(*reading))
    [live] = map(model.members["network"].inputs, read_documents(*reading, stored=False))
    assert TRANSFORMED in stored.extras and TRANSFORMED not in live.extras
    logits = [
        model.members["network"].networks[0](each.batch(np.arange(len(live))), ReferenceBackend()).logits
        for each in (stored, live)
    ]
    torch.testing.assert_close(*logits, atol=1e-5, rtol=0)


@pytest.mark.parametrize("case", ["strata-spelling-rated", "han-spelling"])
def test_a_misspelt_word_is_read_as_nearly_its_word(trained, parser, case):
    classifier, words = trained(case).classifier, ["delicious", "dreadful", "breakfast"]
    model = classifier.model
    batch = as_read(model, ["deliciouss dreadfull Breakfastt"], parser)[1].batch(np.arange(1))
    assert len(batch.extras[SUBWORD_VECTORS]) == 3
    table = model.members["network"].networks[0].vectors.detach()
    distances = torch.cdist(model.members["network"].networks[0].read(batch).gather().detach(), table)
    assert [model.vocabulary.words[index] for index in distances.argmin(1)] == words
    assert distances.min(1).values.max() < 0.6 * torch.pdist(table).median()
    # Read, and so not "no known words", though unlike the training texts.
    assert classifier.predict_table(["deliciouss"])["note"].to_pylist() == ["unfamiliar"]


def test_borrowed_vectors_are_the_other_runs(trained):
    lent = pq.read_table(trained("han-spelling").work.table("vectors")).to_pydict()
    borrowed = pq.read_table(trained("full-borrowed").work.table("vectors")).to_pydict()
    lent, borrowed = (dict(zip(each["word"], each["vector"], strict=True)) for each in (lent, borrowed))
    assert len(borrowed) > 20 and borrowed.items() <= lent.items()


def test_given_trees_take_the_place_of_the_parsers(trained, cache_folder, tmp_path):
    parsed = pq.read_table(trained("strata").work.table("trees")).to_pylist()
    assert pq.read_table(trained("strata-borrowed").work.table("trees")).to_pylist() == parsed
    (tmp_path / "trees").mkdir()
    (tmp_path / "trees/d3.rs3").write_text(f'<rst><body><segment id="1">{TEXTS[3]}</segment></body></rst>')
    work = run_steps(tmp_path, cache_folder, ROWS, {"parse.path": str(tmp_path / "trees")}, "parse")
    given = pq.read_table(work.table("trees")).to_pylist()
    assert given.pop(3)["edu_starts"] == [0] != parsed.pop(3)["edu_starts"] and given == parsed


def test_self_training_learns_nothing_of_test_documents_or_their_copies(cache_folder, tmp_path):
    chosen, manifests = HAN | FUSED | SPELLING | {"train.self_training": 1, "train.epochs": 1}, []
    for name, text, label in (("a", "zebra crossing, zebra", "1"), ("b", "The soup was superb superb", "10")):
        rows = [*ROWS[:48], ("t", text, label, "test"), ("copy", text, "", ""), *ROWS[60:]]
        work = run_steps(tmp_path / name, cache_folder, rows, chosen, "train")
        assert len(read_json(work.data / "history.json")["epochs"]) == 2
        manifests.append(read_json(work.model / "model.json"))
    assert manifests[0] == manifests[1]


def test_stored_vectors_stay_with_their_documents_across_shards(cache_folder, tmp_path):
    """The first shard holds only unlabelled text, and the last no training document."""
    spare = [(f"u{row}", f"soup {row}", "", "") for row in range(2 * SHARD_ROWS - 40)]
    folder = tiny_transformer(tmp_path / "transformer", THINGS)
    chosen = HAN | FUSED | {"model.transformer": str(folder), "model.paragraph_vector": 4, "train.epochs": 1}
    work = run_steps(tmp_path, cache_folder, spare + ROWS, chosen, report=False)
    stored = pq.read_table(work.table("predictions"))["probabilities"].to_pylist()
    np.testing.assert_allclose(stored, docstrata.load(work.model).predict_proba(TEXTS[48:60]), atol=1e-4)


def test_the_levers_work_from_python():
    labels = [int(label) if part else None for label, part in zip(LABELS, PARTS, strict=True)]
    model = docstrata.train(TEXTS, labels, language="de", settings=BRIEF | RATED | {"train.epochs": 1})
    assert (model.description.model.name, model.description.trees) == ("strata", "none")
    assert model.predict(["The soup was superb.", "The soup was awful."]) == [10, 1]
    with pytest.raises(docstrata.UserError, match=r"train\.ordinal needs labels that are numbers"):
        docstrata.train(*reviews(30), "han", settings=BRIEF | {"train.ordinal": True})
