"""Several microphones that each hear everybody: one track per voice."""

from unbabble.separation.api import METHODS, count_talkers, separate, separate_source
from unbabble.separation.findings import Findings
from unbabble.separation.stream import SeparateStream

__all__ = ["METHODS", "Findings", "SeparateStream", "count_talkers", "separate", "separate_source"]
