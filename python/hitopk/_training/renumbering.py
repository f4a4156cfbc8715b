"""Refuses labels that scikit-learn has replaced by numbers, which would hide their taxonomy.

`cross_val_predict(method="predict_proba")` and the voting, stacking and bagging ensembles pass
each label's rank among the sorted labels, and no sign that they did. Such a y looks like any
other, so the only evidence is who called `fit`.
"""

import inspect
from typing import Any

import numpy as np

from hitopk._taxonomy.taxonomy import Taxonomy

_CALLERS = ("_fit_and_predict", "_fit_single_estimator", "_parallel_build_estimators")
_MODULES = ("sklearn.model_selection._validation", "sklearn.ensemble.")


def refuse_renumbered(taxonomy: Taxonomy | None, sep: str | None) -> None:
    """Refuse the integer labels of this fit, if they are ranks and that changes the taxonomy."""
    ranks, originals, frame = None, list[Any](), inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith(_MODULES):
            names = frame.f_locals
            if frame.f_code.co_name in _CALLERS and names.get("method") != "predict":
                ranks = np.unique(names["y"]).tolist()
            # The labels themselves are in reach only where the fit runs in the caller's thread.
            holder = names.get("le", names.get("self"))
            originals += np.ravel(getattr(holder, "__dict__", {}).get("classes_", [])).tolist()
    if ranks is None or (originals and set(originals) == set(ranks)):
        return
    if taxonomy is not None and set(taxonomy.classes) == set(ranks):
        return
    if taxonomy is None and originals and not any(sep and sep in str(x) for x in originals):
        return  # They had no hierarchy to lose.
    raise ValueError(
        "scikit-learn replaced the labels by 0, 1, 2 and so on, as cross_val_predict and its "
        "ensembles do, and that hides their taxonomy. Number them yourself, and say what the "
        "numbers stand for: `paths, y = np.unique(y, return_inverse=True)`, with "
        "`taxonomy=Taxonomy.from_paths(dict(enumerate(paths)))`. For ids, give each one's "
        "`taxonomy.path(id)` there. If the labels already are 0, 1, 2 and so on, leave the "
        "caller's n_jobs unset, so that this can be checked."
    )
