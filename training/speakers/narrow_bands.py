"""On a telephone everybody's embedding moves the same way, so that all sound alike. This finds those ways."""

import numpy as np
import soxr
import torch
from torch import Tensor

from training.sounds.corpus import RATE, STORED_RATE, Pool
from training.speakers.network import MelPowers, Network, maps_of

BANDS = ((0, 3800), (300, 3400), (0, 2000))  # Hz: a recording at 8 kHz, a telephone, a muffled microphone
PEOPLE, SAMPLES = 200, 96 * 512


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def find_narrow_ways(network: Network, people: Pool) -> None:
    """Store an orthonormal basis of each narrow band's mean embedding, for `listen` to take out."""
    starts = people.starts[np.linspace(0, len(people.starts) - 2, PEOPLE).astype(int)].tolist()
    stored = [people.samples[start:][: SAMPLES * STORED_RATE // RATE].float().cpu().numpy() for start in starts]
    spectra = np.fft.rfft([soxr.resample(audio, STORED_RATE, RATE) for audio in stored])
    hertz, network = np.fft.rfftfreq(SAMPLES, 1 / RATE) + 1, network.cpu()

    def mean(low: float, high: float) -> Tensor:
        gains = ((1 + (low / hertz) ** 12) * (1 + (hertz / high) ** 60)) ** -0.5
        clips = torch.from_numpy(np.fft.irfft(spectra * gains)).float().split(8)
        voices = torch.cat([network(maps_of(MelPowers()(some)))[0].sum(1) for some in clips])
        return torch.nn.functional.normalize(voices).mean(0)

    network.narrow_ways = torch.linalg.qr(torch.stack([mean(*band) for band in BANDS], 1))[0].T.contiguous()
