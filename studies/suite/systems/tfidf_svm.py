"""scikit-learn's TF-IDF and linear SVM."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import LinearSVC

from studies.suite.systems import WHOLE, Predict


def fit(texts: list[str], labels: list[str], seed: int, *, costs: list[float], folds: int) -> Predict:
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    # Not stratified, since a small draw can hold a class only once.
    splits = KFold(folds, shuffle=True, random_state=seed)
    search = GridSearchCV(LinearSVC(random_state=seed), {"C": costs}, cv=splits)
    search.fit(vectorizer.fit_transform(texts), labels)
    return lambda unseen: {WHOLE: search.predict(vectorizer.transform(unseen)).tolist()}
