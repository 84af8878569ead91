"""Muon for the matrices and AdamW for the rest, with a rate that can change inside a CUDA graph."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

WEIGHT_DECAY = 0.05


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps towards the nearest orthogonal matrices (Jordan and others, 2024)."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices).to(torch.bfloat16 if matrices.is_cuda else torch.float32)
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).float()


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        named = [(name, parameter) for name, parameter in network.named_parameters() if parameter.requires_grad]
        self.parameters = [parameter for _, parameter in named]
        self.rate = self.parameters[0].new_zeros(())
        groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        rest = []
        for name, parameter in named:
            parameter.grad = torch.zeros_like(parameter)
            is_matrix = name.endswith("weight") and min(parameter.shape) >= 16
            (groups[parameter.shape] if is_matrix else rest).append(parameter)
        self.groups = list(groups.values())
        self.momenta = [torch.stack(group).detach() * 0 for group in self.groups]
        self.adam = torch.optim.AdamW(rest, self.rate, (0.9, 0.98), weight_decay=0, fused=True, capturable=True)

    @torch.no_grad()
    def step(self) -> None:
        gradients = [parameter.grad for parameter in self.parameters]
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0)  # one freak batch must not end a long run
        nn.utils.clip_grad_norm_(self.parameters, 10)
        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradient = torch.stack([parameter.grad for parameter in group])
            direction = _orthogonalised(gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95))
            change = self.rate * (direction * (0.2 * max(group[0].shape) ** 0.5) + WEIGHT_DECAY * torch.stack(group))
            torch._foreach_sub_(group, change.unbind())
        self.adam.step()
        torch._foreach_zero_(gradients)

    def state(self) -> dict[str, Any]:
        return {"momenta": self.momenta, "adam": self.adam.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.momenta = state["momenta"]
        self.adam.load_state_dict(state["adam"])
        self.adam.param_groups[0]["lr"] = self.rate
