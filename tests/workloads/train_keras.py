"""Fits a functional Keras model, on whichever backend, to a PyDataset whose reads may be slow.

Prints as JSON the seconds that it measured and its last loss.
"""

import argparse
import json
import time
from collections import Counter

import keras
import numpy as np

BATCH, BATCHES, EPOCHS = 128, 15, 2
measured = Counter()


class Batches(keras.utils.PyDataset):
    def __init__(self, delay):
        super().__init__()
        self.delay = delay
        self.batch = np.random.default_rng(0).normal(size=(BATCH, 256)).astype("float32")

    def __len__(self):
        return BATCHES

    def __getitem__(self, index):
        start = time.perf_counter()
        time.sleep(self.delay)
        measured["read"] += time.perf_counter() - start
        return self.batch, self.batch[:, :8]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--delay", type=float, default=0)
    parser.add_argument("--eager", action="store_true")
    args = parser.parse_args()
    keras.utils.set_random_seed(0)
    inputs = keras.Input((256,))
    hidden = keras.layers.Dense(512, activation="relu", name="wide")(inputs)
    model = keras.Model(inputs, keras.layers.Dense(8, name="head")(hidden))
    model.compile("sgd", "mse", run_eagerly=args.eager)
    history = model.fit(Batches(args.delay), epochs=EPOCHS, shuffle=False, verbose=0)
    print(json.dumps({**measured, "loss": history.history["loss"][-1]}))


if __name__ == "__main__":
    main()
