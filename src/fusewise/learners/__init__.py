"""Learners that scikit-learn lacks, and named pools of learners for tables."""

from fusewise.learners._pools import make_pool
from fusewise.learners._svm import AutoKernelSVM
from fusewise.learners.trees._c45 import C45Classifier
from fusewise.learners.trees._chaid import CHAIDClassifier
from fusewise.learners.trees._quest import QUESTClassifier

__all__ = ["AutoKernelSVM", "C45Classifier", "CHAIDClassifier", "QUESTClassifier", "make_pool"]
