from pathlib import Path

import kaldi_native_fbank
import numpy as np
import pytest
from synthetic import decibels, in_hiss

from unbabble.dsp.kernels.dense import MAX_INPUTS, PLAIN, dense, pack, quantise
from unbabble.models.guided import layout
from unbabble.models.guided.dry import dried
from unbabble.models.guided.layout import framing
from unbabble.models.guided.network import Filter, Front, Trunk, guidance
from unbabble.models.guided.weights import shipped, weights_path
from unbabble.models.layers import running_mean
from unbabble.models.pretrained import filter_banks
from unbabble.models.speaker.network import listen
from unbabble.models.weights import Weights


def reference(lookahead):
    """The training code's input and output, with the STFT and the guided network to repeat it."""
    stored = dict(np.load(Path(__file__).with_name("lookahead.npz" if lookahead else "causal.npz")))
    weights, stft = shipped(lookahead), framing(16_000, lookahead)
    mix, enrolment = (stft.forward(stored[name].astype(np.float32)) for name in ("mix", "enrolment"))
    front, trunk, carry_out = Front(weights), Trunk(weights, guidance(weights, enrolment)), Filter(weights)

    def network(spectra, first=0):
        verdict, detectors = trunk(heard := front(spectra, first))
        return carry_out(heard, verdict), detectors[:, :4]

    return stored, stft, mix, network


@pytest.mark.parametrize("lookahead", [True, False])
def test_inference_equals_the_training_code(lookahead):
    stored, stft, mix, network = reference(lookahead)
    kept, detectors = network(mix)
    assert decibels(stored["kept"], stft.inverse(kept, stored["kept"].shape[1])) > 70
    np.testing.assert_allclose(detectors, stored["detectors"], atol=0.01)


def test_the_causal_form_a_frame_at_a_time_equals_the_training_code():
    stored, stft, mix, network = reference(lookahead=False)
    padded = np.pad(mix, ((0, 0), (2, 0), (0, 0)))
    frames = [network(padded[:, t : t + 3].copy(), 2)[0] for t in range(mix.shape[1])]
    assert decibels(stored["kept"], stft.inverse(np.concatenate(frames, axis=1), stored["kept"].shape[1])) > 70


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 256, 768), (6, 30, 50), (13, 2, 3), (97, 64, 65)])
def test_dense_is_a_matrix_product(rows, inputs, outputs):
    rng = np.random.default_rng(rows)
    weights, x, bias = (rng.standard_normal(s, np.float32) for s in ((outputs, inputs), (rows, inputs), outputs))
    levels, scale = quantise(weights)
    out = dense(x, pack(levels, scale, bias), PLAIN)
    assert decibels(x @ (levels * scale[:, None]).T + bias, out[:, :outputs]) > 80  # inputs keep 15 bits
    assert decibels(x @ weights.T + bias, out[:, :outputs]) > 35


@pytest.mark.parametrize("level", [0, 1e-20, -1, 1e20])
def test_the_largest_sums_of_dense_do_not_overflow(level):
    layer = pack(np.full((1, MAX_INPUTS), 127, np.int8), np.ones(1, np.float32), np.zeros(1, np.float32))
    out = dense(np.full((7, MAX_INPUTS), level, np.float32), layer, PLAIN)
    np.testing.assert_allclose(out[:, 0], 127 * MAX_INPUTS * level, rtol=1e-4)


@pytest.mark.parametrize("lookahead", [True, False])
def test_running_mean_is_an_exponential_average(lookahead):
    x = np.random.default_rng(0).standard_normal((50, 3), np.float32)
    lag = np.subtract.outer(np.arange(50), np.arange(50))
    weights = np.exp(-abs(lag) / 7) * ((lag >= 0) | lookahead)
    expected = weights @ x / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(running_mean(x, np.zeros(4, np.float32), 7, lookahead), expected, atol=1e-5)


def test_the_speaker_network_equals_the_training_code():
    stored = np.load(Path(__file__).with_name("speaker.npz"))
    embeddings, detectors, small = listen(stored["mix"][0].astype(np.float32))
    np.testing.assert_allclose(small, np.load(Path(__file__).with_name("presence.npz"))["detectors"], atol=0.02)
    assert decibels(stored["embeddings"], embeddings) > 55
    np.testing.assert_allclose(detectors, stored["detectors"], atol=0.02)


def test_the_drying_network_equals_the_training_code():
    stored = np.load(Path(__file__).with_name("dry.npz"))
    both = stored["kept"], dried(stored["mix"].astype(np.float32), 16_000)
    assert decibels(*(np.fft.irfft(np.fft.rfft(x * np.hanning(x.size))[:, :7900]) for x in both)) > 65  # not the treble


def test_weights_of_other_sizes_are_refused(monkeypatch):
    monkeypatch.setattr(layout, "LEVEL_FRAMES", 99)
    with pytest.raises(RuntimeError, match="other sizes"):
        Weights.load(weights_path("causal"), layout)


def test_filter_banks_equal_kaldis():
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    kaldi, audio = kaldi_native_fbank.OnlineFbank(options), in_hiss(1)[1]
    kaldi.accept_waveform(16_000, audio.tolist())
    expected = [kaldi.get_frame(k) for k in range(kaldi.num_frames_ready)]
    np.testing.assert_allclose(filter_banks(audio), expected, atol=2e-3)


def test_the_weights_stay_under_15_mb():
    assert sum(path.stat().st_size for path in weights_path("dry").parents[1].rglob("*.npz")) < 15e6
