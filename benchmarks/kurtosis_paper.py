"""Reproduce De Leon and Ma's Figures 2 to 4, and measure the kurtosis method.

python benchmarks/kurtosis_paper.py [figure.png]
"""

import os
import sys

os.environ.update(UNBABBLE_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from common import AUDIO, best_time, print_table, yardstick
from matplotlib.figure import Figure

import unbabble
from unbabble.separation.kurtosis import Kurtosis, sir
from unbabble.separation.kurtosis.ascent import PAPER_FORGETTING

scenes, measures = yardstick("scenes"), yardstick("measures")
RATE, SECONDS, DRAWS = scenes.RATE, 30, 20
CASES = {f"Figure {2 + k}: {name}": scenes.MATRICES[name] for k, name in enumerate(list(scenes.MATRICES)[1:4])}
RULES = {"Equation 7 as printed": "normalised", "Default step rule": "steady"}
SPEECH = np.stack(
    [scenes.at_level(scenes.load(each / "test.flac", seconds=SECONDS)) for each in scenes.speakers(AUDIO)]
)


def draw(count, seed):
    return SPEECH[np.random.default_rng(seed).choice(len(SPEECH), count, replace=False)]


def history(matrix, dry, rule, every=RATE // 4):
    return Kurtosis(RATE, *matrix.shape, rule=rule).history(matrix @ dry, every)


def auto_sir(matrix, dry):
    """`auto` may have no W, so W A is each output's regression on the voices, two seconds at a time."""
    voices = unbabble.separate(matrix @ dry, RATE, len(dry))
    pieces = zip(np.split(dry, SECONDS // 2, axis=1), np.split(voices, SECONDS // 2, axis=1), strict=True)
    return sir([np.linalg.lstsq(known.T, found.T)[0].T for known, found in pieces], np.eye(len(dry)))


def figures(path):
    figure = Figure((11, 7.5), layout="constrained")
    axes = figure.subplots(3, 3, sharex=True, sharey=True)
    for column, (title, matrix) in zip(axes.T, CASES.items(), strict=True):
        dry = draw(matrix.shape[1], 0)
        curves = {name: sir(history(matrix, dry, rule), matrix) for name, rule in RULES.items()}
        for axis, (name, ratios) in zip(column, (curves | {"auto": auto_sir(matrix, dry)}).items(), strict=True):
            axis.plot(np.linspace(0, SECONDS, len(ratios) + 1)[1:], ratios)
            axis.axhline(20, color="grey", linestyle=":")
            axis.set(title=f"{title}\n{name}", xlabel="Seconds", ylabel="SIR, dB", ylim=(-10, 110))
            axis.label_outer()
    figure.savefig(path, dpi=80)


def convergence():
    for title, matrix in CASES.items():
        for name, rule in RULES.items():
            last = np.array([history(matrix, draw(matrix.shape[1], k), rule, SECONDS * RATE)[-1] for k in range(DRAWS)])
            duplicates = sum(len(set(np.abs(w @ matrix).argmax(axis=1))) < len(w) for w in last)
            ratios = sir(last, matrix)
            yield (
                title,
                name,
                np.median(ratios),
                ratios.min(),
                np.median(sir(last, matrix, as_in_paper=True)),
                duplicates,
            )


def recovery(count):
    """Seconds until every output is above 20 dB for good, after A jumps to a random, well conditioned matrix."""
    for seed in range(DRAWS):
        rng, dry, before = np.random.default_rng(seed), draw(count, seed), scenes.THREE_BY_THREE[:count, :count]
        after = next(each for each in rng.uniform(-1, 1, (100, count, count)) if np.linalg.cond(each) < 10)
        kurtosis = Kurtosis(RATE, count, count)
        kurtosis.process(before @ dry[:, : 15 * RATE])
        ratios = sir(kurtosis.history(after @ dry[:, 15 * RATE :], RATE // 10), after).min(axis=1)
        yield (np.flatnonzero(ratios < 20).max(initial=-1) + 2) / 10


def late_si_sdr(scene, live):
    stream = unbabble.SeparateStream(RATE, len(scene.mix), len(scene.truth), method="kurtosis")
    voices = stream.process(scene.mix) if live else unbabble.separate(scene.mix, RATE, len(scene.truth), "kurtosis")
    late = scenes.Scene("", RATE, scene.mix, scene.truth[:, 10 * RATE :])
    return measures.best_order(late, voices[:, 10 * RATE :])["si_sdr"]


def numpy_loop(mix, normalised):
    """The step is tiny, since equation 7 would soon overflow."""
    w, r = np.eye(len(mix)), 1e-6 * np.eye(len(mix))
    for x in mix.T:
        y = w @ x
        r = PAPER_FORGETTING * r + (1 - PAPER_FORGETTING) * np.outer(x, x)
        q = w @ r
        p = np.vecdot(q, w)
        c = 4 * (np.outer(y**3 * p, x) - y[:, None] ** 4 * q) / p[:, None] ** 3
        w += 1e-15 * (c / np.linalg.eigvalsh(c @ c.T)[-1] if normalised else c)


def speeds():
    mix = (scenes.THREE_BY_THREE @ draw(3, 0)).astype(np.float32)
    for rule in ("steady", "normalised", "plain"):
        cost = best_time(lambda rule=rule: Kurtosis(RATE, 3, 3, rule=rule).process(mix)) / SECONDS
        loop = best_time(lambda rule=rule: numpy_loop(mix[:, RATE : 2 * RATE], rule != "plain"))
        yield rule, round(1 / cost), round(loop / cost)


if __name__ == "__main__":
    figures(sys.argv[1] if len(sys.argv) > 1 else "kurtosis.png")
    print_table(
        ["Case", "Rule", "Median SIR", "Worst", "Median, the paper's way", "Draws with a duplicate"], convergence()
    )
    jumps = {count: np.array(list(recovery(count))) for count in (2, 3)}
    rows = (
        (count, np.median(times), times.max(), f"{np.sum(times <= 3)} of {DRAWS}") for count, times in jumps.items()
    )
    print_table(["Voices", "Back to 20 dB: median s", "Worst", "Within 3 s"], rows)
    solvable = [scene for scene in scenes.instant(AUDIO) if len(scene.truth) <= len(scene.mix)]
    scores = {name: [late_si_sdr(scene, name == "stream") for scene in solvable] for name in ("file", "stream")}
    print_table(["From 10 s on", "Mean SI-SDR", "Worst scene"], ((k, np.mean(v), min(v)) for k, v in scores.items()))
    print_table(["Rule, 3 by 3", "Times real time", "Times a NumPy loop"], speeds())
