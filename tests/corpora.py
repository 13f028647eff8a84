"""Small model-written corpora, and batches of any shape."""

import csv
import random
from itertools import product

import numpy as np

from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.encoding import EncodedDocuments

OPINIONS = {
    "pos": ["good", "lovely", "superb", "friendly", "delicious"],
    "neg": ["bad", "awful", "rude", "filthy", "dreadful"],
}
THINGS = ["room", "soup", "waiter", "garden", "breakfast", "lobby", "coffee", "terrace"]
FILLERS = [
    "We came on a {day} because the {thing} had just opened.",
    "My sister, who lives nearby, asked about the {thing}.",
    "Although it rained, we walked past the {thing} on {day}.",
    "The {thing} is next to the station.",
]
QUICK = {
    "model.encoder": "none",
    "embed.width": 16,
    "model.hidden": 12,
    "train.lr": 0.01,
    "train.epochs": 5,
}


def reviews(count, seed=0):
    """Texts and labels. One sentence of each gives the opinion; the rest say nothing of it."""
    generator = random.Random(seed)
    texts, labels = [], [list(OPINIONS)[index % 2] for index in range(count)]
    for label in labels:
        sentences = [
            generator.choice(FILLERS).format(
                thing=generator.choice(THINGS), day=generator.choice(["Monday", "Friday"])
            )
            for _ in range(generator.randint(2, 4))
        ]
        opinion = f"The {generator.choice(THINGS)} was {generator.choice(OPINIONS[label])}."
        sentences.insert(generator.randint(0, len(sentences)), opinion)
        texts.append(" ".join(sentences))
    return texts, labels


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def random_documents(shapes, n_words=12, seed=0):
    """`shapes` lists each document's unit lengths. Trees are random, with the root anywhere."""
    generator = np.random.default_rng(seed)
    heads = []
    for shape in shapes:
        order, own = generator.permutation(len(shape)), np.full(len(shape), -1)
        for place in range(1, len(shape)):
            own[order[place]] = order[generator.integers(place)]
        heads += own.tolist()
    lengths = np.array([length for shape in shapes for length in shape], dtype=np.int32)
    return EncodedDocuments(
        words=generator.integers(n_words, size=lengths.sum()).astype(np.int32),
        word_tokens=np.zeros(lengths.sum(), dtype=np.int32),
        unit_lengths=lengths,
        unit_tokens=np.zeros_like(lengths),
        heads=np.array(heads, dtype=np.int32),
        relations=generator.integers(len(RELATIONS), size=len(lengths)).astype(np.int8),
        document_lengths=np.array([len(shape) for shape in shapes]),
    )


def tagged(count, seed=0):
    """Texts, and lists of the things that each complains of. Some complain of nothing."""
    generator = random.Random(seed)
    tags = [sorted(generator.sample(THINGS[:3], generator.choice([0, 1, 1, 2]))) for _ in range(count)]
    openings = (f"We came for {generator.randrange(500)} days." for _ in tags)
    return [" ".join([next(openings), *(f"The {tag} was bad." for tag in own)]) for own in tags], tags


def scored(count, seed=0):
    """Texts, and a score that rises by about 10 with each good word that stands for a bad one."""
    generator, texts, scores = random.Random(seed), [], []
    for _ in range(count):
        sides = generator.choices(["pos", "neg"], k=5)
        texts.append(
            " ".join(
                f"The {generator.choice(THINGS)} was {generator.choice(OPINIONS[each])}." for each in sides
            )
        )
        scores.append(round(1000 + 10 * sides.count("pos") + generator.gauss(0, 2), 2))
    return texts, scores


def nonsense(count, words=10, seed=0):
    """Texts of made-up words, no two of which resemble each other."""
    vocabulary = ["".join(letters) for letters in product("bdgklmnprstv", "aeiou", "bdgklmnprstv", "aeiou")]
    generator = random.Random(seed)
    return [" ".join(generator.choices(vocabulary, k=words)) for _ in range(count)]


def noisy(count, seed=0, share=0.5, clues=3):
    """Texts in which a few words hint at the label, so that a model is often unsure and sometimes wrong."""
    generator = random.Random(seed)
    hints = {"common": nonsense(12, 1, seed=-1), "other": nonsense(12, 1, seed=-2)}
    labels = ["common" if row < share * count else "other" for row in range(count)]
    generator.shuffle(labels)
    texts = []
    for filler, label in zip(nonsense(count, 5, seed=1000 + seed), labels, strict=True):
        sides = [label if generator.random() < 0.6 else generator.choice(list(hints)) for _ in range(clues)]
        texts.append(" ".join([filler, *(generator.choice(hints[side]) for side in sides)]))
    return texts, labels
