"""The accuracy of a support vector machine on scikit-learn's digits data. It needs scikit-learn."""

from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

IMAGES, LABELS = load_digits(return_X_y=True)


def accuracy(params: dict[str, Any]) -> float:
    return cross_val_score(SVC(**params), IMAGES, LABELS, cv=3).mean()
