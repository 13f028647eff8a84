import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from docstrata.members.baselines.nbsvm import NbSvm, Ngrams


@pytest.mark.parametrize(("n_classes", "longest"), [(2, 2), (4, 3), (3, 1)])
def test_it_equals_wang_and_mannings_recipe(n_classes, longest):
    random = np.random.default_rng(0)
    labels = np.arange(150) % n_classes
    documents = [
        [f"{random.choice(['w', 'W'])}{word}" for word in random.integers(3 * label, 25, random.integers(15))]
        for label in labels
    ]
    counter = CountVectorizer(binary=True, ngram_range=(1, longest))
    train = counter.fit_transform(map(" ".join, documents[:100])).toarray()
    test, expected = counter.transform(map(" ".join, documents[100:])).toarray(), []
    for target in range(n_classes == 2, n_classes):
        inside = labels[:100] == target
        p, q = 1 + train[inside].sum(0), 1 + train[~inside].sum(0)
        r = np.log((p / p.sum()) / (q / q.sum()))
        expected.append(LinearSVC(C=0.3).fit(train * r, inside).decision_function(test * r))

    def ngrams(*shards):
        return Ngrams([pa.table({"words": shard}) for shard in shards], longest)

    seen = ngrams(documents[:40], documents[40:100])
    features = seen.distinct()
    model, unseen = NbSvm(seen.matrix(features), labels[:100], 0.3), ngrams(documents[100:]).matrix(features)
    assert len(features) == train.shape[1]
    np.testing.assert_allclose(unseen @ model.weights + model.biases, np.transpose(expected), atol=0.02)
    assert (
        np.mean(model.predict(unseen) == (expected[0] > 0 if n_classes == 2 else np.argmax(expected, 0)))
        > 0.95
    )
