"""scikit-learn's TF-IDF and linear SVM."""

from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC, LinearSVR

from studies.suite.systems import WHOLE, Predict


def fit(texts: list[str], labels: list[Any], seed: int, *, costs: list[float], folds: int) -> Predict:
    """Choose C in folds, for one label, several labels or a number."""
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    rows = vectorizer.fit_transform(texts)
    # Not stratified, since a small draw can hold a class only once.
    splits = KFold(folds, shuffle=True, random_state=seed)
    if isinstance(labels[0], list):
        tags = MultiLabelBinarizer()
        svms = OneVsRestClassifier(LinearSVC(random_state=seed))
        search = GridSearchCV(svms, {"estimator__C": costs}, scoring="f1_micro", cv=splits)
        search.fit(rows, tags.fit_transform(labels))
        return lambda unseen: {WHOLE: tags.inverse_transform(search.predict(vectorizer.transform(unseen)))}
    svm = LinearSVR(loss="squared_epsilon_insensitive") if isinstance(labels[0], float) else LinearSVC()
    search = GridSearchCV(svm.set_params(random_state=seed), {"C": costs}, cv=splits).fit(rows, labels)
    return lambda unseen: {WHOLE: search.predict(vectorizer.transform(unseen)).tolist()}
