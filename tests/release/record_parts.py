"""Record the pickles in stored/parts.tar.xz. They are a promise to users, so never make them again.

git worktree add ../released 236dbd6
PYTHONPATH=../released/pipeline python -m tests.release.record_parts
"""

import io
import json
import os
import pickle
import tarfile
import tempfile
from pathlib import Path

import torch

import docstrata
from tests.tiny_transformer import tiny_transformer

STORED = Path(__file__).with_name("stored")
NEW_TEXTS = ["The soup was superb, although it rained.", "The waiter was rudeish. We left.", "xyzzy", ""]
SMALL = {"embed.source": "random", "embed.width": 8, "embed.threads": 1}
BRIEF = SMALL | {"model.hidden": 6, "model.filters": 4, "train.epochs": 3, "train.lr": 0.02}
THINGS = ["soup", "room", "waiter", "view", "bread"]
OPINIONS = {"good": ["superb", "lovely", "kind"], "bad": ["rude", "cold", "awful"]}


def corpus():
    texts = []
    labels = []
    for day in range(2):
        for label, words in OPINIONS.items():
            for word in words:
                for thing in THINGS:
                    texts.append(f"The {thing} was {word}. We left on day {day}, although it rained.")
                    labels.append(label)
    return texts, labels


def cases(transformer):
    """Return each pickle's preset and settings."""
    frozen = BRIEF | {"model.transformer": transformer}
    return {
        "transformer": ("han", frozen | {"model.members": 2}),
        "tuned-transformer": ("han", frozen | {"model.tune_transformer": True, "model.members": 2}),
        "subwords": ("han", BRIEF | {"embed.source": "fasttext", "model.subword_vectors": True}),
        "paragraphs": ("han", BRIEF | {"model.paragraph_vector": 4}),
        "characters": ("cnn-char", BRIEF),
        "tcn": ("hahnn-tcn", BRIEF),
        "reference-backend": ("han", BRIEF),
        "gpu-backend": ("han", BRIEF),
        "paragraph-vector": ("paragraph-vector", SMALL | {"model.paragraph_vector": 4}),
        "majority": ("majority", SMALL),
        "bag-of-means": ("bag-of-means", SMALL),
        "svm-text-features": ("svm-text-features", SMALL),
        "svm-average-sg": ("svm-average-sg", SMALL),
    }


def pretend_gpu(classifier):
    """Give the classifier the device and the backend that it has after predicting on a GPU.

    The recording machine has none, so the weights stay on the CPU.
    """
    from docstrata.ragged.gpu import trials
    from docstrata.ragged.gpu.checked import CheckedPath
    from docstrata.ragged.gpu.path import TritonPath

    classifier.device = torch.device("cuda", 0)
    classifier._path = CheckedPath(TritonPath(), classifier.device)
    classifier._path.passed = {
        (trials.recurrence_trial, False, 6),
        (trials.attention_trial, 12),
        (trials.convolution_trial, 4, 3, 1, False),
        (trials.tree_trial, 12, True, False),
    }


def record(name, preset, settings):
    """Return the pickled estimator, and its answers."""
    os.environ["DOCSTRATA_PATH"] = "reference" if name == "reference-backend" else "fastest"
    estimator = docstrata.DocstrataClassifier(preset, random_state=0, settings=settings).fit(*corpus())
    answers = {"texts": NEW_TEXTS, "probabilities": estimator.predict_proba(NEW_TEXTS).tolist()}
    if name == "gpu-backend":
        pretend_gpu(estimator.classifier_)
    return pickle.dumps(estimator), answers


def main():
    words = {word.strip(".,") for text in corpus()[0] for word in text.split()}
    answers = {}
    with tempfile.TemporaryDirectory() as folder, tarfile.open(STORED / "parts.tar.xz", "x:xz") as archive:
        transformer = tiny_transformer(Path(folder) / "tiny", words)
        for name, (preset, settings) in cases(str(transformer)).items():
            content, answers[name] = record(name, preset, settings)
            entry = tarfile.TarInfo(f"{name}.pickle")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(found)}" for name, found in answers.items())
    (STORED / "parts.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
