"""PyTorch's tensors as input. These tests are here because only this folder has PyTorch."""

import numpy as np
import pytest
import torch
from recordings import RATE, noisy

import unbabble

KINDS = {
    "needs gradients": lambda tensor: tensor.requires_grad_() * 1,
    "bfloat16": lambda tensor: tensor.bfloat16(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_tensor_gives_what_its_values_would(tmp_path, kind):
    tensor = KINDS[kind](torch.from_numpy(noisy(0.5)))
    values = tensor.detach().float().numpy()
    unbabble.write(tmp_path / "a.wav", tensor, RATE)
    np.testing.assert_array_equal(unbabble.read(tmp_path / "a.wav")[0][0], values)
    for call in (
        lambda audio: unbabble.extract(audio, RATE),
        lambda audio: unbabble.ExtractStream(RATE).process(audio),
    ):
        np.testing.assert_array_equal(call(tensor), call(values), strict=True)
    assert unbabble.evaluation.si_sdr(tensor, values[::-1]) == unbabble.evaluation.si_sdr(values, values[::-1])


def test_a_tensor_without_values_is_refused():
    with pytest.raises(unbabble.UnbabbleError, match="cannot be made into an array"):
        unbabble.extract(torch.zeros(RATE, device="meta"), RATE)
