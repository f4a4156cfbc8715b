"""From any model's scores to probabilities that are fit for K-H. It needs numpy alone."""

from hitopk.calibration._calibrator import Calibrator

__all__ = ["Calibrator"]
