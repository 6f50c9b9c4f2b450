"""The workload of the loops: four operators in turn, float32, rank 3, sides from 1 to 16."""

import itertools
import random

import numpy as np


def combinations(count):
    """Distinct pairs of an operator and its inputs' shapes."""
    shapes = random.Random(0).sample(list(itertools.product(range(1, 17), repeat=3)), count)
    for op, (a, b, c) in zip(itertools.cycle(["multiply", "tanh", "sum", "matmul"]), shapes):
        others = {"multiply": [(a, b, c)], "matmul": [(a, c, b)]}.get(op, [])
        yield op, [(a, b, c), *others]


def with_arrays(count):
    generator = np.random.default_rng(0)
    return [
        (op, [generator.uniform(-4, 4, shape).astype(np.float32) for shape in shapes])
        for op, shapes in combinations(count)
    ]
