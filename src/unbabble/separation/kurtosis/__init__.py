"""De Leon and Ma's method, which adapts a demixing matrix sample by sample."""

from unbabble.separation.kurtosis.ascent import Kurtosis, separate_by_kurtosis, sir

__all__ = ["Kurtosis", "separate_by_kurtosis", "sir"]
