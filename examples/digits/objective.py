"""The accuracy of a support vector machine on scikit-learn's digits data. It needs scikit-learn."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

IMAGES, LABELS = load_digits(return_X_y=True)


def accuracy(params: dict[str, Any]) -> float:
    return cross_val_score(SVC(**params), IMAGES, LABELS, cv=3).mean()


def accuracy_by_fold(params: dict[str, Any]) -> Iterator[float]:
    """Yield the mean accuracy after each of ten folds, so that a hopeless trial can be pruned."""
    accuracies = []
    for train, test in StratifiedKFold(10).split(IMAGES, LABELS):
        accuracies.append(SVC(**params).fit(IMAGES[train], LABELS[train]).score(IMAGES[test], LABELS[test]))
        yield fmean(accuracies)
