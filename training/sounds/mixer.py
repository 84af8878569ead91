"""What every maker of scenes shares."""

from typing import Generic, TypeVar

import torch

from training.sounds.corpus import RATE, Corpus
from training.spectra import Transform
from unbabble.dsp.stft import Stft

SAMPLES = 4 * RATE

Batch = TypeVar("Batch")


class Mixer(Generic[Batch]):
    """Each call mixes a fresh batch. With `varied` false, voices and noises stay as recorded, for validation."""

    graphable = True  # it never waits for the device, so a CUDA graph can replay it

    def __init__(self, corpus: Corpus, clips: int, *, varied: bool) -> None:
        self.corpus, self.clips, self.varied = corpus, clips, varied
        self.device = corpus.people.samples.device
        self.transform = Transform(Stft.hann(512, 256, power=0.5)).to(self.device)

    @torch.no_grad()
    def __call__(self) -> Batch:
        with self.device:
            return self.mix()

    def mix(self) -> Batch:
        raise NotImplementedError
