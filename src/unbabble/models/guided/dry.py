"""The guided network's layers, with weights that keep the direct sound and remove a room's late echo."""

from unbabble.dsp.arrays import Floats
from unbabble.models.guided.layout import framing, widened
from unbabble.models.guided.network import Filter, Front, Trunk
from unbabble.models.guided.treble import at_full_width, treble_state
from unbabble.models.guided.weights import named


def dried(audio: Floats, rate: int) -> Floats:
    """One stretch, (channels, samples), of up to about 20 s. Give it 1 s of context. All channels share one filter."""
    weights, stft = named("dry"), framing(rate, lookahead=True)
    spectra = stft.forward(audio)
    heard = Front(weights)(widened(spectra))
    verdict, detectors = Trunk(weights, None)(heard)
    kept = Filter(weights)(heard, verdict)
    detectors[:] = 0  # these weights' detectors were never taught
    return stft.inverse(at_full_width(spectra, 0, kept, detectors, treble_state(stft.bins), True), audio.shape[1])
