"""Trains a well-known model, with random weights. Prints the seconds of each pass and, given
`--profiler`, what torch.profiler measured of each operator in the same run."""

import json
import sys
import time
from contextlib import nullcontext

import torch


def resnet():
    from torchvision.models import resnet18

    model, images = resnet18(), torch.randn(4, 3, 96, 96)
    return model, lambda: model(images).square().mean()


def transformer():
    from transformers import GPT2Config, GPT2LMHeadModel

    size = {"n_layer": 4, "n_embd": 256, "n_head": 4, "vocab_size": 4000}
    model = GPT2LMHeadModel(GPT2Config(**size, bos_token_id=0, eos_token_id=0))
    tokens = torch.randint(4000, (4, 96))
    return model, lambda: model(input_ids=tokens, labels=tokens).loss


torch.set_num_threads(1)
model, compute_loss = {"resnet": resnet, "transformer": transformer}[sys.argv[1]]()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
truth = {"forward": 0, "backward": 0, "parameters": sum(map(torch.numel, model.parameters()))}
with torch.profiler.profile() if "--profiler" in sys.argv else nullcontext() as profile:
    start = time.perf_counter()
    for _ in range(10):
        before = time.perf_counter()
        loss = compute_loss()
        between = time.perf_counter()
        loss.backward()
        truth["forward"] += between - before
        truth["backward"] += time.perf_counter() - between
        optimizer.step()
        optimizer.zero_grad()
    truth["total"] = time.perf_counter() - start
if profile:
    truth["operators"] = {each.key: each.cpu_time_total / 1e6 for each in profile.key_averages()}
print(json.dumps(truth))
