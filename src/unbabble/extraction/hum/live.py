"""Hum as the sound arrives: found in the last few seconds, then predicted a hop at a time, so it adds no delay."""

from collections import deque

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import serial_blas
from unbabble.extraction.hum.subtraction import Oscillators, evidence, find_hum, share_present
from unbabble.extraction.hum.tracking import PHASE_KNOT, Hum, squared

PAST_HOPS = 192  # about 6 s, and the time between searches; the first comes after half of it
LEAST_DRIFT = 1e-5  # of the fundamental's turn in a frame; a hum that has been still may begin to move
MEMORY = 0.6  # the share of the last frame's errors and evidence that is carried on


class LiveHum:
    """One channel's hum. `stagger` delays its searches by so many hops, so that no block bears every channel's."""

    def __init__(self, rate: int, stagger: int = 0) -> None:
        self._rate, self._due = rate, PAST_HOPS // 2 + stagger
        self._past: deque[Floats] = deque(maxlen=PAST_HOPS)
        self._followers: list[_Follower] = []

    def predict(self, hop: Floats) -> Floats | None:
        """Hear a hop, and return the hum in the next one, if there is any."""
        self._past.append(hop)
        self._due -= 1
        sounds = [follower.step(np.concatenate([self._past[-2], hop])) for follower in self._followers]
        if not self._due:
            self._due = PAST_HOPS - len(self._past) or PAST_HOPS
            with serial_blas():
                found = [_Follower(hum, self._rate) for hum in find_hum(np.concatenate(self._past), self._rate)]
            # Unbroken speech or song can hide a hum from the search, and is no reason to let it back in.
            if found or not any(follower.present for follower in self._followers):
                fade = np.linspace(0, 1, len(hop), dtype=np.float32)
                sounds = [*(sound * (1 - fade) for sound in sounds), *(follower.ahead() for follower in found)]
                self._followers = found
        return sum(sounds[1:], sounds[0]) if sounds else None


class _Follower:
    """A Kalman filter on the fundamental's phase and its turn from frame to frame."""

    def __init__(self, hum: Hum, rate: int) -> None:
        self._oscillators, self._orders = Oscillators(hum.hertz, rate), hum.harmonics[:, None]
        self._amplitudes, self._noise = hum.amplitudes[:, -1:].copy(), hum.noise[:, None]
        self._phase, self._turn = float(hum.phase[-1]), float(hum.phase[-1] - hum.phase[-2])
        self._drift = max(hum.drift, LEAST_DRIFT * self._turn) ** 2 * PHASE_KNOT
        self._covariance = 1e-2, 0.0, self._drift * PHASE_KNOT  # of the phase, of both, of the turn
        self._errors, self._evidence = np.zeros_like(self._noise), np.zeros((2, 1))
        self._last = np.zeros_like(self._amplitudes)  # so that the first hop fades in
        self.present = 1.0

    def step(self, frame: Floats) -> Floats:
        self._phase = (self._phase + self._turn) % (2 * np.pi)
        observed, expected = (
            self._oscillators.measure(frame),
            self._amplitudes * np.exp(1j * self._orders * self._phase),
        )
        self._errors = np.maximum(squared(observed - expected), MEMORY * self._errors)
        weights = self._orders / (self._errors + self._noise)
        information = float(np.vdot(weights * self._orders, squared(expected)))
        pull = float(np.vdot(weights * expected, observed).imag)
        phase, both, turn = self._covariance
        phase, both, turn = phase + 2 * both + turn, both + turn, turn + self._drift
        gain = 1 / (1 + information * phase)
        self._phase, self._turn = self._phase + gain * phase * pull, self._turn + gain * both * pull
        self._covariance = gain * phase, gain * both, turn - gain * information * both**2
        self._evidence += (1 - MEMORY) * (evidence(observed, expected) - self._evidence)
        self.present = share_present(*self._evidence).item()
        return self.ahead()

    def ahead(self) -> Floats:
        """The next hop. It ends two hops after the middle of the last frame."""
        last = self._last
        self._last = self.present * self._amplitudes * np.exp(1j * self._orders * (self._phase + 2 * self._turn))
        return self._oscillators.sound(np.hstack([last, self._last]))
