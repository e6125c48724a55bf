"""Trains a perceptron with a jitted step, between a jitted initialisation and evaluation.

Prints as JSON the seconds that it measured, how often its step was traced, and its last loss.
"""

import argparse
import json
import time
from collections import Counter

import jax
import jax.numpy as jnp

WIDTH = 512
measured = Counter()


@jax.jit
def initialise(key):
    return [jax.random.normal(each, (WIDTH, WIDTH)) / 25 for each in jax.random.split(key, 6)]


def loss_of(weights, batch):
    for each in weights:
        batch = jnp.tanh(batch @ each)
    return jnp.mean(batch**2)


@jax.jit
def step(weights, batch):
    measured["traces"] += 1
    loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
    return jax.tree.map(lambda w, g: w - 0.01 * g, weights, gradients), loss


def wait(loss):
    start = time.perf_counter()
    loss.block_until_ready()
    measured["wait"] += time.perf_counter() - start


def on_event(event, seconds, **_):
    # Tracing is left out, since JAX reports a nested trace both alone and in the outer one.
    if event.endswith(("jaxpr_to_mlir_module_duration", "backend_compile_duration")):
        measured["compile"] += seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--new-shapes", action="store_true")
    parser.add_argument("--no-wait", action="store_true", help="wait only after the last step")
    args = parser.parse_args()
    jax.monitoring.register_event_duration_secs_listener(on_event)
    weights = initialise(jax.random.key(0))
    batch = jnp.ones((512, WIDTH))
    times = []
    for number in range(args.steps):
        start = time.perf_counter()
        weights, loss = step(weights, batch[: number + 1] if args.new_shapes else batch)
        if not args.no_wait:
            wait(loss)
        times.append(time.perf_counter() - start)
    wait(loss)
    measured["later"] = sum(times[1:])
    evaluate = jax.jit(loss_of)
    for _ in range(3):
        loss = float(evaluate(weights, batch))
    print(json.dumps({**measured, "median": sorted(times)[len(times) // 2], "loss": loss}))


if __name__ == "__main__":
    main()
