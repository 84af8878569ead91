"""What every method's work on a recording shares: each microphone by itself, and free of rumble and hum."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.result import Shape
from unbabble.dsp.source import BLOCK, Source, Window, joined, spans, windows
from unbabble.extraction.channels import Channels, find_groups
from unbabble.extraction.findings import Findings
from unbabble.extraction.hum import subtract_hum
from unbabble.extraction.rumble import subtract_rumble

STRETCH, CONTEXT, FADE = 14.0, 1.0, 0.25  # seconds; a tone must last through a stretch, which few held notes do


def extract_groups(
    source: Source, extract_blocks: Callable[[Source, Findings], Iterator[Floats]], findings: Findings
) -> Iterator[Floats]:
    """Run a method on each group of channels, as if it were the whole recording."""
    with serial_blas():
        findings.groups = groups = find_groups(source)
    if len(groups) == 1:
        yield from extract_blocks(_Prepared(source.rate, source.channels, source.samples, source, findings), findings)
        return
    parts = [Findings(findings.method) for _ in groups]
    bounds = [(start, min(start + BLOCK, source.samples)) for start in range(0, source.samples, BLOCK)]
    runs = []
    for group, part in zip(groups, parts, strict=True):
        shape = source.rate, len(group), source.samples
        runs.append(extract_blocks(_Prepared(*shape, Channels(*shape, source, group), findings), part))
    order = np.argsort(np.concatenate(groups))
    for blocks in zip(*(spans(run, bounds) for run in runs), strict=True):
        yield np.concatenate(blocks)[order]
    for run in runs:  # a method may finish its findings after its last block
        deque(run, maxlen=0)
    findings.merge(parts)


@dataclass(frozen=True)
class _Prepared(Shape):
    """A source less its rumble and hum. Where it has neither, its samples are unchanged."""

    source: Source
    findings: Findings

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        stretches = windows(self.source, int(STRETCH * self.rate), int(CONTEXT * self.rate), stage=stage)
        return joined(map(self._prepare, stretches), int(FADE * self.rate))

    def _prepare(self, window: Window) -> Window:
        with serial_blas():
            for channel in window.audio:
                self.findings.rumble |= subtract_rumble(channel, self.rate)
                for hum in subtract_hum(channel, self.rate):
                    self.findings.add_hum(hum.fundamental)
        return window
