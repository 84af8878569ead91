"""The guided network in torch. `unbabble.models.guided` runs the same sums on the exported weights."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.layers import BandBlock, Block, decay, half_precision, norm, quiet_linear, shifted, tamed
from training.sounds.corpus import RATE
from training.spectra import Transform
from unbabble.models.blocks import frame_offsets
from unbabble.models.guided import layout as size
from unbabble.models.guided.layout import BAND_BINS, BAND_WIDTH, BANDS, BINS, FINE_BINS, WIDTH


@dataclass(frozen=True)
class Design:
    lookahead: bool = True
    late_blocks: int = 4
    guided: bool = True  # can follow an enrolment


class Memory(nn.Module):
    """A running average of the frames that a gate picks: the noise between words, say, or the voice in them."""

    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 2 * size.MEMORY_WIDTH), quiet_linear(size.MEMORY_WIDTH, WIDTH)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        gate, value = self.up(norm(x)).chunk(2, -1)
        gate = gate.sigmoid()
        total, weight = (weights @ torch.cat([gate * value, gate], -1)).chunk(2, -1)
        return x + self.down(total / (weight + 0.01))


class Stage(nn.Module):
    def __init__(self, design: Design, constant: int) -> None:
        super().__init__()
        self.design, self.constant = design, constant
        self.blocks = nn.ModuleList(Block(dilation, design.lookahead) for dilation in size.TRUNK_DILATIONS)
        self.memory = Memory()

    def forward(self, x: Tensor) -> Tensor:
        for k, block in enumerate(self.blocks):
            if k == len(self.blocks) - 1:
                x = self.memory(x, decay(x.shape[1], self.constant, self.design.lookahead, x.device))
            x = tamed(block(x))
        return x


class Guide(nn.Module):
    """Each frame picks the enrolment's slots that resemble it, and is scaled and shifted by them."""

    def __init__(self) -> None:
        super().__init__()
        self.pick, self.table = nn.Linear(WIDTH, size.SLOTS), quiet_linear(2 * size.VOICE_WIDTH, 2 * WIDTH)

    def forward(self, x: Tensor, slots: Tensor) -> Tensor:
        table = functional.pad(self.table(slots), (0, 0, 0, 0, 0, len(x) - len(slots)))
        scale, shift = (self.pick(norm(x)).softmax(-1) @ table).chunk(2, -1)
        return x * (1 + scale) + shift


class Levels(nn.Module):
    """Two maps of (clips, frames, bins): log power against the running level, and against the running spectrum."""

    def forward(self, spectra: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(spectra.device.type, enabled=False):
            power = spectra.square().sum(-1) + size.POWER_FLOOR
            level = (weights * power.mean(-1).sqrt()[:, None]).sum(-1, keepdim=True)
            absolute = torch.log(power / level.square() + size.RELATIVE_FLOOR) / 4 + 1
            return absolute, 1.5 * (absolute - weights @ absolute)


class Neighbours(nn.Module):
    """The fine bins' neighbours in time, turned to the phase that a steady tone would have, and in frequency."""

    turns: Tensor

    def __init__(self, lookahead: bool) -> None:
        super().__init__()
        self.offsets = frame_offsets(1, lookahead)[1:]
        angle = -2 * math.pi / size.HOPS_PER_FRAME * torch.outer(torch.tensor(self.offsets), torch.arange(FINE_BINS))
        self.register_buffer("turns", torch.stack([angle.cos(), angle.sin()], -1), persistent=False)

    def forward(self, spectra: Tensor) -> list[tuple[Tensor, Tensor]]:
        in_time = [
            _product(shifted(spectra, offset, 1)[:, :, :FINE_BINS].unbind(-1), turn.unbind(-1))
            for offset, turn in zip(self.offsets, self.turns, strict=True)
        ]
        return in_time + [shifted(spectra, offset, 2)[:, :, :FINE_BINS].unbind(-1) for offset in (1, -1)]


def _product(a: tuple[Tensor, ...], b: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


class FineInput(nn.Module):
    def __init__(self, lookahead: bool) -> None:
        super().__init__()
        self.neighbours = Neighbours(lookahead)
        self.project = nn.Linear(BAND_BINS * size.BAND_MAPS, BAND_WIDTH)
        self.place = nn.Parameter(torch.randn(BANDS, BAND_WIDTH) * 0.1)

    def forward(self, spectra: Tensor, absolute: Tensor, relative: Tensor) -> Tensor:
        real, imaginary = spectra[:, :, :FINE_BINS].unbind(-1)
        maps = [absolute[..., :FINE_BINS], relative[..., :FINE_BINS]]
        for neighbour in self.neighbours(spectra)[::2]:
            x, y = _product(neighbour, (real, -imaginary))
            length = torch.hypot(x, y) + size.POWER_FLOOR
            maps += [x / length, y / length]
        x = self.project(torch.stack(maps, -1).view(*real.shape[:2], BANDS, -1))
        return x + self.place.to(x.dtype)


class FineOutput(nn.Module):
    """A mask, plus a complex filter over each bin's neighbours that fades out where the mask is sure."""

    def __init__(self, lookahead: bool) -> None:
        super().__init__()
        self.neighbours = Neighbours(lookahead)
        self.project = quiet_linear(BAND_WIDTH, BAND_BINS * size.FILTER_TERMS)

    def forward(self, x: Tensor, spectra: Tensor, logits: Tensor) -> Tensor:
        terms = self.project(norm(x)).float().view(*logits.shape[:2], FINE_BINS, -1).unbind(-1)
        mask = (logits[..., :FINE_BINS] + 2 * terms[0]).sigmoid()
        real, imaginary = spectra[:, :, :FINE_BINS].unbind(-1)
        parts = [(-terms[1] * imaginary, terms[1] * real)]
        parts += [_product(near, terms[2 + 2 * k : 4 + 2 * k]) for k, near in enumerate(self.neighbours(spectra))]
        x, y = map(sum, zip(*parts, strict=True))
        fine = torch.stack([real + (1 - mask) * x, imaginary + (1 - mask) * y], -1) * mask[..., None]
        return torch.cat([fine, spectra[:, :, FINE_BINS:] * logits[..., FINE_BINS:, None].sigmoid()], 2)


@dataclass
class Output:
    spectra: Tensor  # (clips, frames, bins, 2)
    detectors: Tensor  # (clips, frames, detectors) logits
    heard: Tensor | None  # (clips, frames, voice width): who each frame sounds like, before any guidance
    voice: Tensor | None  # (enrolled clips, voice width)


class Network(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.levels = Levels()
        self.project = nn.Linear(2 * BINS, WIDTH)
        self.stages = nn.ModuleList(Stage(design, constant) for constant in size.MEMORY_FRAMES)
        if design.guided:
            self.guides = nn.ModuleList(Guide() for _ in self.stages[1:])
            self.describe, self.assign = nn.Linear(WIDTH, size.VOICE_WIDTH), nn.Linear(WIDTH, size.SLOTS + 1)
        self.mask, self.detect = quiet_linear(WIDTH, 2 * BINS), quiet_linear(WIDTH, len(size.DETECTORS))
        self.fine_input, self.fine_output = FineInput(design.lookahead), FineOutput(design.lookahead)
        self.early, self.late = self._band_blocks(2), self._band_blocks(design.late_blocks)
        self.summarise = nn.Linear(BAND_WIDTH, size.BAND_SUMMARY)
        self.gather = nn.Linear(BANDS * size.BAND_SUMMARY, WIDTH)
        self.hint = nn.Linear(WIDTH, BANDS * (size.BAND_HINT - BAND_BINS))
        self.spread = nn.Linear(size.BAND_HINT, BAND_WIDTH)

    def _band_blocks(self, count: int) -> nn.Sequential:
        return nn.Sequential(*(BandBlock(self.design.lookahead) for _ in range(count)))

    def _listen(self, spectra: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weights = decay(spectra.shape[1], size.LEVEL_FRAMES, self.design.lookahead, spectra.device)
        absolute, relative = self.levels(spectra, weights)
        return self.stages[0](self.project(torch.cat([absolute, relative], -1)).float()), absolute, relative

    def enrol(self, spectra: Tensor) -> tuple[Tensor, Tensor]:
        """The voice on average, and in each of the slots that its sounds fall into."""
        x = norm(self._listen(spectra)[0])
        assigned, described = self.assign(x).float(), self.describe(x).float()
        weight = assigned[..., -1:].sigmoid()
        voice = (weight * described).sum(1, keepdim=True) / (weight.sum(1, keepdim=True) + 0.01)
        shares = (assigned[..., :-1].softmax(-1) * weight).mT
        slots = (shares @ described + voice) / (shares.sum(-1, keepdim=True) + 1)
        return voice[:, 0], tamed(torch.cat([norm(slots), norm(voice).expand_as(slots)], -1))

    def forward(self, spectra: Tensor, enrolment: Tensor | None = None) -> Output:
        """Spectra are (clips, frames, bins, 2). The first `len(enrolment)` clips are guided."""
        x, absolute, relative = self._listen(spectra)
        voice = slots = heard = None
        if enrolment is not None:
            (voice, slots), heard = self.enrol(enrolment), self.describe(norm(x)).float()
        bands = tamed(self.early(self.fine_input(spectra, absolute, relative)))
        x = x + self.gather(self.summarise(bands).flatten(2))
        for k, stage in enumerate(self.stages[1:]):
            x = stage(x if slots is None else self.guides[k](x, slots))
        x = norm(x)
        offset, slope = tamed(self.mask(x)).float().chunk(2, -1)
        logits = 2 * (offset + slope * relative)
        hints = self.hint(x).unflatten(-1, (BANDS, -1))
        coarse = (logits[..., :FINE_BINS] / 4).unflatten(-1, (BANDS, -1)).to(hints.dtype)
        kept = self.fine_output(self.late(bands + self.spread(torch.cat([hints, coarse], -1))), spectra, logits)
        return Output(kept, self.detect(x).float(), heard, voice)


class OnSound(nn.Module):
    """A network that takes and gives samples."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.transform = network, Transform(size.framing(RATE, network.design.lookahead))

    def spectra(self, audio: Tensor, band: Tensor) -> Tensor:
        """As a recording at a lower rate gives them: with nothing above its band."""
        present = torch.arange(BINS, device=audio.device) <= band[..., None] * BINS
        return torch.view_as_real(self.transform(audio)[..., :BINS] * present)

    def forward(self, audio: Tensor, band: Tensor, enrolment: Tensor | None = None) -> tuple[Tensor, Output]:
        spectra = self.spectra(audio, band)
        with half_precision(audio):
            output = self.network(spectra, enrolment)
        return self.transform.inverse(torch.view_as_complex(output.spectra)), output
