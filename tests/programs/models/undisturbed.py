"""Prints all that a profiler could change about a model, to be compared with a plain run."""

import copy
import gc
import hashlib
import json
import pickle
import warnings
import weakref

import torch
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)
gc.disable()
facts = {}


class Block(nn.Module):
    def __init__(self, breaks=False):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(8, 8), nn.ReLU(inplace=True), nn.Dropout())
        self.breaks = breaks

    def forward(self, values):
        values = self.inner(values)
        if self.breaks:
            torch._dynamo.graph_break()
        return self.inner(values).sin()


class Whole(Block):
    pass


def train(model, step=None):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        model(torch.randn(4, 8)).sum().backward()
        (step or type(optimizer).step)(optimizer)
    weights = torch.cat([each.flatten() for each in model.parameters()])
    return hashlib.sha256(weights.detach().numpy().tobytes()).hexdigest()


def lifetimes():
    model, values = Block(), torch.randn(4, 8)
    result = model(values)
    references = [weakref.ref(each) for each in (values, result, model, model.inner[0].weight)]
    del model, values, result
    return [each() is None for each in references]


def fast_path():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    with torch.no_grad(), torch.profiler.profile() as profile:
        layer(torch.randn(2, 3, 8))
    return sorted({each.name for each in profile.events()})


def compiled(build):
    graphs = []

    def backend(graph, _):
        graphs.append([(node.op, node.name) for node in graph.graph.nodes])
        return graph.forward

    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    return build(backend), graphs, dict(torch._dynamo.utils.counters["frames"])


def hooked():
    model = Block()
    model.inner[0].register_forward_hook(lambda _module, _inputs, output: output + 1)
    return model


def in_place(model, **options):
    model.compile(**options)
    return model


def compiled_optimizer(backend):
    return train(Block(), torch.compile(lambda optimizer: optimizer.step(), backend=backend))


with warnings.catch_warnings(record=True) as caught:
    facts["weights"] = train(Block())
    facts["freed"] = lifetimes()
    facts["fast path"] = fast_path()
    facts["attributes"] = sorted(vars(pickle.loads(pickle.dumps(copy.deepcopy(Block())))))
    facts["traced"] = str(torch.fx.symbolic_trace(Block()).graph)
    facts["jit"] = torch.jit.trace(Block().eval(), torch.randn(4, 8)).code
    facts["whole"] = compiled(lambda b: train(torch.compile(Whole(), backend=b, fullgraph=True)))
    facts["hooked"] = compiled(lambda b: train(torch.compile(hooked(), backend=b, fullgraph=True)))
    facts["broken"] = compiled(
        lambda b: train(torch.compile(nn.Sequential(Block(True)), backend=b))
    )
    facts["in place"] = compiled(lambda b: train(in_place(Block(), backend=b)))
    # Its hook changes how often an empty frame is looked at, but no graph.
    facts["optimizer"] = compiled(compiled_optimizer)[:2]
    exported = torch.export.export(Block().eval(), (torch.randn(4, 8),))
    facts["exported"] = [node.name for node in exported.graph.nodes]
facts["warnings"] = [str(each.message) for each in caught]
print(json.dumps(facts))
