from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from hitopk import FlatClassifier, HierarchicalClassifier


def expected_failures(estimator):
    if isinstance(estimator.estimator, GaussianNB):
        reason = "GaussianNB's variance floor ignores weights, which shows on a node's few rows"
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    return {}


@parametrize_with_checks(
    [
        HierarchicalClassifier(),
        HierarchicalClassifier(GaussianNB(), calibrate=True),
        FlatClassifier(LogisticRegression()),
        FlatClassifier(LogisticRegression(), calibrate=False),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
