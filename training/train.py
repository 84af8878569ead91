"""One resumable run of training."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from training import fidelity, layers
from training.export import shipped_state
from training.guided import network
from training.optimiser import Optimiser
from training.sounds.corpus import Corpus
from training.sounds.mixer import Mixer

COMPILED = (layers.Block, network.Memory, network.Levels, network.FineInput, network.FineOutput)
COMPILED += (fidelity.CompressedError, fidelity.Disturbance)
WARM_UP = 0.06  # of the steps
CHECKS = 4  # validations and checkpoints in a run
VALIDATION_BATCHES = 6


@dataclass(frozen=True)
class Run:
    name: str
    objective: Callable[[Corpus], nn.Module]  # has a `network`, gives a batch's loss, and `scores` it for validation
    scenes: type[Mixer[Any]]
    clips: int
    steps: int
    rate: float
    path: Path  # where the package keeps the weights
    start_from: Path | None = None  # shipped weights
    clips_at_once: int | None = None  # a CPU takes a batch in parts that fit its cache


class Trainer:
    """Leaves the weights in `folder / "<name>.pt"`, and goes on from there if the file exists."""

    def __init__(self, run: Run, corpus: Corpus, held_out: Corpus, folder: Path) -> None:
        self.run, self.checkpoint, self.done = run, folder / f"{run.name}.pt", 0
        device = corpus.people.samples.device
        torch._dynamo.config.recompile_limit = 64
        torch.set_float32_matmul_precision("high")
        torch.manual_seed(0)
        held_out_mix = run.scenes(held_out, run.clips, varied=False)
        with torch.compiler.set_stance("force_eager"):
            self.validation = [held_out_mix() for _ in range(VALIDATION_BATCHES)]
        self.objective = run.objective(corpus).to(device)
        self.optimiser = Optimiser(self.objective)
        if self.checkpoint.exists():
            saved = torch.load(self.checkpoint, device)
            self.objective.load_state_dict(saved["weights"])
            self.optimiser.restore(saved["optimiser"])
            self.done = saved["step"]
        elif run.start_from:
            weights = shipped_state(run.start_from)
            self.network.load_state_dict({name: weights[name] for name in self.network.state_dict()})
        torch.manual_seed(1 + self.done)
        self._parts = 1 if device.type == "cuda" else max(1, run.clips // (run.clips_at_once or run.clips))
        self._mix = run.scenes(corpus, run.clips, varied=True)
        for module in self.objective.modules():
            if isinstance(module, COMPILED):
                module.compile(dynamic=False)
        self.step = _graphed(self._step) if device.type == "cuda" and self._mix.graphable else self._step

    @property
    def network(self) -> nn.Module:
        return self.objective.network

    def _step(self) -> Tensor:
        batch, losses = self._mix(), []
        for k in range(self._parts):
            part = replace(batch, **{name: rows[k :: self._parts].contiguous() for name, rows in vars(batch).items()})
            loss = self.objective(part) / self._parts
            loss.backward()
            losses.append(loss.detach())
        self.optimiser.step()
        return torch.stack(losses).sum()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        with torch.compiler.set_stance("force_eager"):
            scores = [self.objective.scores(batch) for batch in self.validation]
        return {kind: round(torch.cat([each[kind] for each in scores]).mean().item(), 2) for kind in scores[0]}

    def train(self, steps: int) -> None:
        """The rate falls to zero at the last step, which averages the weights."""
        began = time.monotonic()
        for number in range(self.done + 1, steps + 1):
            self.optimiser.rate.fill_(self.run.rate * min(number / WARM_UP, steps, (steps + 1 - number) / 0.8) / steps)
            loss = self.step()
            if number % max(1, steps // CHECKS) == 0 or number == steps:
                progress = f"{self.run.name} step {number}, loss {loss.item():.2f}, {time.monotonic() - began:.0f} s:"
                print(progress, self.validate(), flush=True)
                state = {"weights": self.objective.state_dict(), "optimiser": self.optimiser.state(), "step": number}
                torch.save(state, self.checkpoint.with_suffix(".new"))
                self.checkpoint.with_suffix(".new").replace(self.checkpoint)
                self.done = number


def _graphed(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Replay a whole step, mixing included, as one CUDA graph: its thousands of small kernels are slow to launch."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        loss = step()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay
