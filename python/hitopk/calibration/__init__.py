"""From any model's scores to probabilities that are fit for K-H. It needs numpy alone."""

from hitopk.calibration._calibrator import Calibrator, describe_gain

# The other name is for hitopk's own packages, and may change.
__all__ = ["Calibrator"]
