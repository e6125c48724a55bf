"""Trains a small Keras model on a tf.data pipeline, by `fit` or by a loop of its own.

Prints as JSON the seconds that it measured, how often its step was traced, and its last loss.
"""

import argparse
import json
import time
from collections import Counter
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf

BATCH = 32
measured = Counter()


@contextmanager
def timed(name):
    start = time.perf_counter()
    yield
    measured[name] += time.perf_counter() - start


def augment(image):
    with timed("augment"):
        return image + sum((i * 0.5) % 3 for i in range(1_000_000)) / 1e9


def smooth(image):
    noise = tf.random.stateless_normal([1400, 1400], seed=[1, tf.cast(image[0, 0, 0, 0], tf.int32)])
    return image + tf.reduce_mean(noise @ noise @ noise @ noise) * 1e-9


def fetch(image):
    with timed("fetch"):
        time.sleep(0.1)
    return image


def make_dataset(steps, stage):
    images = np.random.default_rng(0).normal(size=(BATCH, 32, 32, 3)).astype("float32")
    dataset = tf.data.Dataset.from_tensors(images).repeat(steps)
    if stage == "smooth":
        dataset = dataset.map(smooth, num_parallel_calls=2)
    elif stage:
        function = {"augment": augment, "fetch": fetch}[stage]
        dataset = dataset.map(lambda x: tf.numpy_function(function, [x], tf.float32))
    labels = np.arange(BATCH) % 10
    return dataset.map(lambda x: (tf.ensure_shape(x, images.shape), labels)).prefetch(2)


class Net(keras.Model):
    def __init__(self, width):
        super().__init__()
        self.stem = keras.Sequential([keras.layers.Conv2D(width, 3), keras.layers.ReLU()])
        self.heavy = keras.layers.Conv2D(2 * width, 5)
        self.pool = keras.layers.GlobalAveragePooling2D()
        self.head = keras.layers.Dense(10)

    def call(self, images):
        measured["calls"] += 1
        features = self.stem(images)
        start = time.perf_counter()
        features = self.heavy(features)
        measured["heavy"] += time.perf_counter() - start
        return self.head(self.pool(features))


class Timer(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        self.start = time.perf_counter()

    def on_train_batch_end(self, batch, logs=None):
        measured["later" if batch >= self.model.steps_per_execution else "first"] += (
            time.perf_counter() - self.start
        )


def make_step(model):
    def step(images, labels):
        with timed("forward"), tf.GradientTape() as tape:
            loss = model.loss(labels, model(images))
        with timed("backward"):
            gradients = tape.gradient(loss, model.trainable_weights)
        with timed("optimizer"):
            model.optimizer.apply(gradients, model.trainable_weights)
        return loss

    return step


def fetch_in_graph(model, dataset, steps):
    step, batches = make_step(model), iter(dataset)
    graph = tf.function(lambda batches: step(*next(batches)))
    for number in range(steps):
        with timed("later" if number else "first"):
            loss = float(graph(batches))
    return loss


def loop(model, dataset, is_eager):
    step = make_step(model) if is_eager else tf.function(make_step(model))
    batches = iter(dataset)
    while True:
        with timed("data"):
            batch = next(batches, None)
        if batch is None:
            break
        with timed("later" if "first" in measured else "first"):
            loss = float(step(*batch))
        if "later" not in measured:  # The first step also builds each operation's kernel.
            for phase in "forward", "backward", "optimizer":
                del measured[phase]
        last = batch
    evaluate = tf.function(lambda images: tf.reduce_mean(images**2))
    for _ in range(3):
        evaluate(last[0])
    return loss


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("how", choices=["fit", "loop", "fetch-in-graph"])
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--steps-per-execution", type=int, default=1)
    parser.add_argument("--xla", action="store_true")
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--stage", choices=["augment", "smooth", "fetch"])
    args = parser.parse_args()
    keras.utils.set_random_seed(0)
    model = Net(args.width)
    model.compile(
        keras.optimizers.Adam(),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        run_eagerly=args.eager,
        jit_compile=args.xla,
        steps_per_execution=args.steps_per_execution,
    )
    dataset = make_dataset(args.steps, args.stage)
    with timed("total"):
        if args.how == "fit":
            history = model.fit(dataset, shuffle=False, verbose=0, callbacks=[Timer()])
            loss = history.history["loss"][-1]
        elif args.how == "fetch-in-graph":
            loss = fetch_in_graph(model, dataset, args.steps)
        else:
            loss = loop(model, dataset, args.eager)
    print(json.dumps({**measured, "loss": loss}))


if __name__ == "__main__":
    main()
