import numpy as np
import pytest

from unbabble import UnbabbleError
from unbabble.dsp.arrays import as_channels


class OnAnotherDevice:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("implicit conversion is not allowed")


@pytest.mark.parametrize("audio", [OnAnotherDevice(), [[0.1, 0.2, 0.3], [0.1]]], ids=["device", "ragged"])
def test_what_numpy_cannot_convert_is_refused_with_the_cause(audio):
    with pytest.raises(UnbabbleError, match=r"cannot be made into an array \((implicit|setting)"):
        as_channels(audio)


def test_half_precision_is_widened():
    np.testing.assert_array_equal(as_channels(np.array([0.5, -0.25], np.float16)), [[0.5, -0.25]])
