import numpy as np
from scipy.signal import fftconvolve
from synthetic import decibels

import unbabble

RATE = 16_000


def test_real_speech_in_a_measured_room_keeps_its_floor(shared):
    people = [min(shared.glob(f"audio/speech/libri_{sex}*")) for sex in "fm"]
    own = np.stack([unbabble.read(person / "test.flac", rate=RATE)[0][0, : 24 * RATE] for person in people])
    own *= 0.04 / own.std(axis=1, keepdims=True)
    own *= np.arange(own.shape[1]) // (4 * RATE) % 2 == np.arange(2)[:, None]  # they take turns
    responses = np.pad(np.load(min(shared.glob("audio/rooms/*.npz")))["rir"][:2, 0], ((0, 0), (64, 0)))
    bleed = fftconvolve(own, responses, axes=-1)[::-1, : own.shape[1]]
    tracks = own + bleed * (0.25 * own.std() / bleed.std())
    assert min(map(decibels, own, unbabble.debleed(tracks, RATE))) > 30
