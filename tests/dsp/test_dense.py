import numpy as np
import pytest

from unbabble.dsp.kernels import dense


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 2, 1), (7, 50, 70), (13, 1024, 129)])
@pytest.mark.parametrize("normed", [dense.PLAIN, dense.NORMED])
def test_a_layer_gives_the_plain_product(rows, inputs, outputs, normed):
    rng = np.random.default_rng(rows)
    x, weights, bias = (
        rng.standard_normal(shape, np.float32) for shape in ((rows, inputs), (outputs, inputs), outputs)
    )
    levels, scale = dense.quantise(weights)
    found = dense.dense(x, dense.pack(levels, scale, bias), normed)
    plain = x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + dense.NORM_FLOOR) if normed else x
    np.testing.assert_allclose(found[:, :outputs], plain @ (levels * scale[:, None]).T + bias, atol=4e-4 * inputs**0.5)
    assert not found[:, outputs:].any()
