"""JAX in a worker, with 64-bit types on."""

import os
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xref.adapter import (
    Adapter,
    Compute,
    Mode,
    collect_bindings,
    usable_cpus,
    wants_reduced_precision,
)

jax.config.update("jax_enable_x64", True)

_BINDINGS = collect_bindings("xref_adapters.jax_adapter")
_CALLS_BETWEEN_COUNTS = 50
_MOST_EXECUTABLES = 1500
_PROGRAMS_IN_A_CONTEXT = 200
_calls = count(1)


def _bound_memory() -> None:
    """JAX keeps the code for every shape and dtype that it has compiled for."""
    is_due = next(_calls) % _CALLS_BETWEEN_COUNTS == 0
    if is_due and len(jax.devices()[0].client.live_executables()) > _MOST_EXECUTABLES:
        jax.clear_caches()


def _share_mlir_contexts() -> None:
    """JAX makes and keeps an MLIR context for each program, at 4 ms and 1 MB.

    A context only holds the dialects and interns types, so the programs stay the same.
    """
    mlir = sys.modules.get("jax._src.interpreters.mlir")
    if make := getattr(mlir, "make_ir_context", None):
        numbers, context = count(), lru_cache(1)(lambda _: make())
        vars(mlir)["make_ir_context"] = lambda: context(next(numbers) // _PROGRAMS_IN_A_CONTEXT)


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    # JAX's complex gradients are the conjugates of PyTorch's and TensorFlow's.
    def conjugate(tensor: Any) -> Any:
        return jnp.conj(tensor) if jnp.iscomplexobj(tensor) else tensor

    return list(map(conjugate, jax.vjp(function, *tensors)[1](conjugate(upstream))))


def _device_of(tensor: Any) -> str:
    if not isinstance(tensor, jax.Array):
        return "cpu"
    (device,) = tensor.devices()
    return "cpu" if (device.platform, device.id) == ("cpu", 0) else str(device)


def adapter(device: str) -> Adapter:
    platform, _, number = device.partition(":")
    if platform == "cpu":
        jax.config.update("jax_platforms", "cpu")
        _share_mlir_contexts()
    if cache := os.environ.get("XREF_COMPILE_CACHE"):
        jax.config.update("jax_compilation_cache_dir", os.path.join(cache, "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    setup = ["import jax", 'jax.config.update("jax_enable_x64", True)']
    if device != "cpu":
        index = int(number or 0)
        jax.config.update("jax_default_device", jax.devices(platform)[index])
        setup += [f'jax.config.update("jax_default_device", jax.devices({platform!r})[{index}])']
        precision = "default" if wants_reduced_precision() else "highest"
        jax.config.update("jax_default_matmul_precision", precision)
        setup += [f'jax.config.update("jax_default_matmul_precision", {precision!r})']
    return Adapter(
        version=jax.__version__,
        bindings=_BINDINGS,
        to_tensor=jax.device_put,  # jnp.asarray compiles a copy for each shape
        to_array=np.asarray,
        pull_back=_pull_back,
        modes={"jit": Mode("compiles it with jax.jit", jax.jit, is_workaround=False)},
        device_of=_device_of,
        settings=lambda: {
            "threads": int(os.environ.get("PJRT_NPROC") or usable_cpus()),
            "x64": jax.config.jax_enable_x64,
            "tf32": platform != "cpu" and jax.config.jax_default_matmul_precision != "highest",
        },
        before_call=_bound_memory,
        script_setup=setup,
        wait_for=jax.block_until_ready,
    )
