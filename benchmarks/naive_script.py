"""The script that xref replaces: four frameworks in one process, and `assert_allclose`.

python benchmarks/naive_script.py            # one case
python benchmarks/naive_script.py loops      # seconds for a case in a loop, as JSON
"""

import json
import sys
import time

import jax.numpy as jnp
import numpy as np
import tensorflow as tf
import torch

OPERATORS = {
    "multiply": (np.multiply, torch.mul, tf.multiply, jnp.multiply),
    "tanh": (np.tanh, torch.tanh, tf.tanh, jnp.tanh),
    "sum": (np.sum, torch.sum, tf.reduce_sum, jnp.sum),
    "matmul": (np.matmul, torch.matmul, tf.matmul, jnp.matmul),
}
CONVERSIONS = (np.asarray, torch.from_numpy, tf.convert_to_tensor, jnp.asarray)


def check(op, inputs):
    want = OPERATORS[op][0](*(x.astype(np.float64) for x in inputs))
    for function, convert in zip(OPERATORS[op], CONVERSIONS, strict=True):
        got = np.asarray(function(*map(convert, inputs)))
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-3)


def seconds_for_each(cases):
    started = time.perf_counter()
    for op, inputs in cases:
        check(op, inputs)
    return (time.perf_counter() - started) / len(cases)


if __name__ == "__main__":
    check("multiply", [np.ones((4, 16), np.float32)] * 2)
    if sys.argv[1:] == ["loops"]:
        from small_cases import with_arrays

        cases = with_arrays(200)
        new, *seen = (seconds_for_each(cases) for _ in range(21))
        print(json.dumps({"new": new, "seen": min(seen)}))
