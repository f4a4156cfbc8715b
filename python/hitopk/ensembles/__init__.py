"""Hierarchies learned from flat labels, and a rule-based classifier for their nodes."""

from hitopk.ensembles._binary_tree import BinaryTreeClassifier
from hitopk.ensembles._carm import CARMClassifier
from hitopk.ensembles._dag import RootedDAGClassifier

__all__ = ["BinaryTreeClassifier", "CARMClassifier", "RootedDAGClassifier"]
