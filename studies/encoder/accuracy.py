"""Accuracy with each economy, on the suite's training rows: python -m studies.encoder.accuracy"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
from sklearn.model_selection import ShuffleSplit

from docstrata.members.encoder.head import fit_head
from docstrata.members.inputs.blocks import stratified_folds
from docstrata.targets.one_label import OneLabel
from studies.encoder.variants import DEFAULT, HALF, REFERENCE, UNFUSED, Reader, variants
from studies.suite.corpora import read_corpus
from studies.suite.declaration import read_cells
from studies.suite.draws import draw

ROWS, TRAINING_ROWS, SPLITS, MOST_PIECES = 300, 200, 20, 248
MIXED = "fitted in fp32, applied in int8"


def main() -> None:
    # Many CPUs only emulate half precision, slowly. `speed` compares its vectors with the exact ones.
    readers = {name: reader for name, reader in variants(MOST_PIECES).items() if name not in (HALF, UNFUSED)}
    cells = {cell.corpus: cell for cell in read_cells() if cell.rows == "all" and not cell.is_further}
    right = defaultdict(list)
    for corpus, cell in cells.items():
        texts, labels, _ = map(list, zip(*islice(draw(read_corpus(corpus), cell)[0], ROWS), strict=True))
        for name, shares in _shares_right(readers, texts, labels):
            right[name].append(shares)
    print(f"| Encoder | {' | '.join(cells)} | Mean | Against fp32 |\n{'|---' * (len(cells) + 3)}|")
    for name, by_corpus in right.items():
        gains = 100 * (np.array(by_corpus) - right[REFERENCE])
        figures = " | ".join(f"{100 * each.mean():.1f}" for each in [*by_corpus, np.array(by_corpus)])
        print(f"| {name} | {figures} | {gains.mean():+.1f} ± {1.96 * gains.std() / gains.size**0.5:.1f} |")


def _shares_right(
    readers: dict[str, Reader], texts: list[str], labels: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """[documents] for each variant: of the splits that held a document out, the share that got it right."""
    names, truth = np.unique(labels, return_inverse=True)
    target, spoken = OneLabel(names.tolist()), [name.replace(".", " ") for name in names]
    read = {name: (reader(texts), reader(spoken)) for name, reader in readers.items()}
    for name, (fitted, applied) in (
        {name: (name, name) for name in read} | {MIXED: (REFERENCE, DEFAULT)}
    ).items():
        (vectors, name_vectors), right, tested = read[fitted], np.zeros(ROWS), np.zeros(ROWS)
        for train, held in ShuffleSplit(SPLITS, train_size=TRAINING_ROWS, random_state=0).split(texts):
            folds = stratified_folds(truth[train], 5)
            head = fit_head([vectors[train]], truth[train], folds, name_vectors, target)[0]
            right[held] += target.decide(head.scores(read[applied][0][held])) == truth[held]
            tested[held] += 1
        yield name, right / tested.clip(min=1)


if __name__ == "__main__":
    main()
