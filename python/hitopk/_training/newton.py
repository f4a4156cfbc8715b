"""Finishes by Newton's method a node that dual ascent has left unconverged.

Dual ascent needs epochs in proportion to C, which is high where features are few or
correlated. Newton's method does not mind that, and is quick on few features.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hitopk import _core
from hitopk._training.problem import FeatureRows, Problem

# Beyond these sizes, a fit stays as it is.
_MOST_COLUMNS, _MOST_ENTRIES = 1000, 5_000_000


def logistic(C: float, **options: Any) -> LogisticRegression:
    """Return scikit-learn's model of this strength. Its version 1.10 replaces C by the inverse."""
    strength = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**strength, **options)


def finish_by_newton(fit: _core.NodeFit, features: FeatureRows, problem: Problem) -> None:
    """Solve the same problem in the primal, if `fit` has not converged and is small."""
    if fit.gap <= problem.tolerance or len(columns := fit.columns()) > _MOST_COLUMNS:
        return
    kept = problem.weights > 0
    rows, targets = problem.rows[kept], problem.targets[kept]
    X = features.matrix()[rows][:, columns[columns < features.width]]
    vectors = features.vectors[rows]
    if X.nnz + vectors.size > _MOST_ENTRIES or len(classes := np.unique(targets)) < 2:
        return
    dense = np.column_stack([vectors * problem.vector_scale, np.full(len(rows), problem.constant)])
    X = sparse.hstack([X, dense], format="csr", dtype=np.float64)
    strength = problem.strength * (2 if len(classes) == 2 else 1)
    model = logistic(strength, fit_intercept=False, solver="newton-cg")
    model.fit(X.toarray() if 2 * X.nnz > np.prod(X.shape) else X, targets, problem.weights[kept])
    lines = np.zeros((X.shape[1], problem.outputs), np.float32)
    lines[-1] = -20 / problem.constant  # For an output whose rows are all held out.
    lines[:, classes] = model.coef_.T * ([-0.5, 0.5] if len(classes) == 2 else 1)
    lines[:-1][columns >= features.width] *= problem.vector_scale
    fit.set_weights(lines.ravel())
