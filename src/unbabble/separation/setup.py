"""Which microphones of a recording to use, and when."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from unbabble.dsp.source import Source
from unbabble.separation.centre import shares_the_centre
from unbabble.separation.findings import Findings, Kind, Unused
from unbabble.separation.instantaneous.directions import ALL_FRAMES, FEW_FRAMES, Patches, is_instantaneous
from unbabble.separation.instantaneous.recording import UNHEARD
from unbabble.separation.microphones import Microphones, find_microphones
from unbabble.separation.outages import Plan, plan_outages
from unbabble.separation.splicing import Mixdown, Spliced, Switched


@dataclass(frozen=True, eq=False)
class Setup:
    source: Source
    mics: Microphones  # with a plan, of only those parts in which all are live
    plan: Plan | None = None

    @functools.cached_property
    def patches(self) -> Patches:
        return Patches(self.mics, FEW_FRAMES)

    @functools.cached_property
    def centred(self) -> bool:
        return shares_the_centre(self.mics, self.patches)

    @property
    def has_places(self) -> bool:
        """Whether the talkers may be told apart by where they are."""
        return self.mics.channels > 1 and not self.centred

    def findings(self, kind: Kind) -> Findings:
        chosen, plan = self.mics.chosen or [0], self.plan
        if plan is None:
            heard = chosen if kind == "one microphone" else chosen[:1]
            return Findings(
                kind, chosen[0], Mixdown(self.source, dict.fromkeys(heard, 1 / len(heard))), self.mics.unused
            )
        alone = sum(part.stop - part.start for part in plan.parts if len(part.channels) == 1) / self.source.rate
        found = Findings(
            kind, chosen[0], Switched(self.source, plan.parts, plan.gains), self.mics.unused, outages=plan.outages
        )
        return found if kind == "one microphone" else replace(found, one_microphone_seconds=alone)


def find_setup(source: Source, speakers: int | None) -> Setup:
    """Reads the recording once, or twice if a microphone dies."""
    mics = find_microphones(source)
    plan = plan_outages(mics) if mics.channels > 1 else None
    if plan is None:
        return Setup(source, mics)
    main = find_microphones(Spliced(source, [part for part in plan.parts if part.channels == plan.main]), plan.main)
    brief = [Unused(channel, "brief") for channel in mics.chosen if channel not in plan.main]
    setup = Setup(source, replace(main, unused=[*mics.unused, *brief, *main.unused]), plan)
    return Setup(source, mics) if _only_panned(setup, plan, speakers) else setup


def _only_panned(setup: Setup, plan: Plan, speakers: int | None) -> bool:
    """Whether the outages may be the turns of someone whom a mixing desk sends to the other channels alone."""
    mics = setup.mics
    if mics.channels < 2:
        return mics.panned or not mics.chosen
    if setup.centred or not is_instantaneous(mics, setup.patches):
        return False
    gains = np.abs(Patches(mics, ALL_FRAMES).peaks(None))
    unheard = {mics.chosen[k] for k in np.nonzero(gains < UNHEARD * gains.max(axis=0))[0]}
    return gains.shape[1] < max(2, speakers or 0) or all(outage.channel in unheard for outage in plan.outages)
