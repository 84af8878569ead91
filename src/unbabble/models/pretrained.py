"""Runs the pretrained models. Both take (samples,) at 16 kHz."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.errors import UnbabbleError

RATE = 16_000

# Kaldi's filter banks, which CAM++ was trained on.
WINDOW, HOP, FFT_SIZE, MELS, PRE_EMPHASIS = 400, 160, 512, 80, 0.97
SPEECH_RMS = 0.05  # the level at which a model hears everything, since their floors are absolute

SEGMENTATION_SAMPLES, SEGMENTATION_HOP, SEGMENTATION_LEAD = 10 * RATE, 270, 495  # the lead: to a first frame's centre
# Who speaks in each of its classes.
POWERSET = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


@functools.cache
def _session(path: Path, inputs: str) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # the package's pool spreads the work
    options.enable_mem_pattern = False  # a plan would be kept for every length of input
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        if [entry.name for entry in session.get_inputs()] != [inputs]:
            raise ValueError("another model")
    except Exception as error:  # onnxruntime's errors share no base
        raise UnbabbleError(f"{path} is damaged or is another model; delete it, and it is fetched again") from error
    return session


@functools.cache
def _kaldi_mels() -> Floats:
    def mel(hertz: Any) -> Any:
        return np.log1p(hertz / 700)

    edges, step = np.linspace(mel(20), mel(RATE / 2), MELS + 2, retstep=True)
    distance = np.abs(mel(np.fft.rfftfreq(FFT_SIZE, 1 / RATE))[:, None] - edges[1:-1]) / step
    return np.asarray(np.maximum(0, 1 - distance), np.float32)


def filter_banks(audio: Floats) -> Floats:
    """(frames, MELS), as Kaldi computes them with no dither."""
    frames = np.lib.stride_tricks.sliding_window_view(audio, WINDOW)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= PRE_EMPHASIS * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    spectra = np.fft.rfft(frames * (np.hanning(WINDOW) ** 0.85).astype(np.float32), FFT_SIZE, norm="ortho")
    power = (np.square(spectra.real) + np.square(spectra.imag)) @ _kaldi_mels() * FFT_SIZE
    return np.asarray(np.log(np.maximum(power, np.finfo(np.float32).eps)), np.float32)


def _levelled(audio: Floats) -> Floats:
    return audio * np.float32(SPEECH_RMS / (audio.std(dtype=np.float64) + 1e-12))


def campplus(path: Path, audio: Floats) -> Floats:
    """The embedding of one person's speech, at unit length."""
    banks = filter_banks(_levelled(audio))
    (embedding,) = _session(path, "x").run(None, {"x": (banks - banks.mean(axis=0))[None]})[0]
    return np.asarray(embedding / (np.linalg.norm(embedding) + 1e-12), np.float32)


def segmentation(path: Path, audio: Floats) -> Floats:
    """The probability of each row of `POWERSET` in each frame of `SEGMENTATION_SAMPLES`."""
    (logits,) = _session(path, "input_values").run(None, {"input_values": _levelled(audio)[None, None]})[0]
    return np.asarray(np.exp(logits), np.float32)
