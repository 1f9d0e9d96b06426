"""Learners that scikit-learn lacks, and named pools of learners for tables."""

from fusewise.learners._encoder import TableEncoder
from fusewise.learners._pools import make_pool
from fusewise.learners._svm import AutoKernelSVM, PlattSVM
from fusewise.learners.trees._c45 import C45Classifier
from fusewise.learners.trees._cart import CARTClassifier
from fusewise.learners.trees._chaid import CHAIDClassifier
from fusewise.learners.trees._quest import QUESTClassifier

__all__ = [
    "AutoKernelSVM",
    "C45Classifier",
    "CARTClassifier",
    "CHAIDClassifier",
    "PlattSVM",
    "QUESTClassifier",
    "TableEncoder",
    "make_pool",
]
