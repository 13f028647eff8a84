import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from docstrata.config.sections import BaselineSettings
from docstrata.members.baselines.nbsvm import fit_nbsvm
from docstrata.targets import OneLabel
from docstrata.text.privacy import NearCopies


@pytest.mark.parametrize(("n_classes", "longest"), [(2, 2), (4, 3), (3, 1)])
def test_it_equals_wang_and_mannings_recipe(n_classes, longest):
    random = np.random.default_rng(0)
    labels = np.arange(150) % n_classes
    documents = [
        [
            random.choice(["w", "W"]) + chr(97 + word)
            for word in random.integers(3 * label, 25, random.integers(15))
        ]
        for label in labels
    ]
    counter = CountVectorizer(binary=True, ngram_range=(1, longest), min_df=2)
    counter.fit({" ".join(words).lower() for words in documents[:100]})
    train = counter.transform(map(" ".join, documents[:100])).toarray()
    test, expected = counter.transform(map(" ".join, documents[100:])).toarray(), []
    for target in range(n_classes == 2, n_classes):
        inside = labels[:100] == target
        p, q = 1 + train[inside].sum(0), 1 + train[~inside].sum(0)
        r = np.log((p / p.sum()) / (q / q.sum()))
        expected.append(LinearSVC(C=0.3).fit(train * r, inside).decision_function(test * r))

    tokens = pa.table({"words": documents})
    blocks = iter([([tokens[:40], tokens[40:100]], labels[:100])])
    settings = BaselineSettings(ngrams=longest, c=0.3)
    model = fit_nbsvm(
        blocks, [tokens[100:]], labels[100:], OneLabel.numbered(n_classes), NearCopies(), settings
    )
    assert len(model.features.hashes) == train.shape[1]
    scores = model.scores(tokens[100:])
    np.testing.assert_allclose(scores[:, -len(expected) :], np.transpose(expected), atol=0.02)
    assert np.mean(scores.argmax(1) == (expected[0] > 0 if n_classes == 2 else np.argmax(expected, 0))) > 0.95
