"""Trains a model that was made before any recording, in and out of two blocks.

Prints, as JSON, the blocks' reports and what is left of them afterwards.
"""

import ctypes
import json
import sys

import boundby
import torch
from torch import nn
from torch.optim import optimizer as optimizers

graphs = []


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.light = nn.Linear(16, 256)
        self.heavy = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 16))

    def forward(self, x):
        return self.heavy(self.light(x))


def count_graph(graph, _inputs):
    graphs.append(graph)
    return graph


def make_head():
    head = nn.Linear(16, 1)

    @torch.compile(backend=count_graph, fullgraph=True)
    def loss_of(x):
        with boundby.region("loss"):
            return head(x).square().mean()

    return loss_of


def hooks():
    has_callbacks = ctypes.CDLL("libtorch_cpu.so")._ZN2at12hasCallbacksEv
    has_callbacks.restype = ctypes.c_bool
    return {
        "operators": has_callbacks(),
        "modules": hasattr(nn.Module._call_impl, "__wrapped__"),
        "registration": bool(nn.modules.module._global_module_registration_hooks),
        "optimizers": bool(optimizers._global_optimizer_post_hooks),
        "imports": any("boundby" in type(each).__module__ for each in sys.meta_path),
    }


def main() -> None:
    torch.set_num_threads(1)
    model, loss_of = Net(), make_head()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            loss_of(model(torch.ones(512, 16))).backward()
            optimizer.step()

    found = []
    for steps in 6, 4:
        train(1)
        with boundby.profile(quiet=True) as run:
            during = hooks()
            train(steps)
        found.append({"report": run.report(), "during": during, "after": hooks()})
    train(1)
    print(json.dumps({"blocks": found, "graphs": len(graphs)}))


if __name__ == "__main__":
    main()
