"""References on devices: their precision, their memory, and what really ran there."""

import os
from pathlib import Path

import numpy as np
import pytest

from support import case
from xref.base import config
from xref.engine import Engine
from xref.engine.calls import UserCall, compare_calls
from xref.records.case import Input
from xref.runtime.pool import references_named
from xref.runtime.worker import blame

X = Input((4,))
CONVOLUTION = case("conv2d", Input((1, 2, 4, 4)), Input((2, 2, 3, 3)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    (folder / "ieee.py").write_text(
        "import torch\ntorch.backends.cudnn.conv.fp32_precision = 'ieee'\n"
    )
    path = f"{Path(__file__).parent / 'trial_adapters'}{os.pathsep}{folder}"
    npu = f'adapter = "torch", device = "npu:0", import = ["npu"], env.PYTHONPATH = "{path}"'
    (folder / "xref.toml").write_text(f"""
        [references]
        npu = {{ {npu} }}
        hf32 = {{ {npu}, reduced_precision = true }}
        ieee = {{ adapter = "torch", import = ["ieee"], env.PYTHONPATH = "{folder}" }}
        compiled = {{ adapter = "torch", mode = "compile" }}
        second = {{ adapter = "jax", device = "cpu:1", env.JAX_NUM_CPU_DEVICES = 2 }}
        tf0 = {{ adapter = "tf", device = "cpu:0" }}
        """)
    return folder


@pytest.fixture(scope="module")
def devices(folder):
    with pytest.MonkeyPatch.context() as patch, Engine() as engine:
        patch.setattr(config, "_active", config.find(folder / "xref.toml"))
        yield engine


def standing(engine, made, name):
    return engine.compare(made, references_named([name])).references[name]


def value_in(engine, name, folder, expression):
    """Of an expression, in that reference's worker."""
    text = f"import os, sys\nglobals().update(sys.modules)\nf = lambda x: x * int({expression})"
    (folder / "probe.py").write_text(text)
    call = UserCall(name, references_named([name])[0], f"{folder}/probe.py:f")
    answer = compare_calls(engine, [call], [np.int32([1])], {}).answers[name]
    assert answer.outputs, answer.message
    return answer.outputs[0].item()


def test_hf32_is_off_unless_it_is_asked_for(devices):
    plain, reduced = (standing(devices, CONVOLUTION, name) for name in ("npu", "hf32"))

    assert (plain.status, plain.device, plain.tf32) == ("ok", "npu:0", False)
    assert (reduced.status, reduced.tf32) == ("wrong", True)


def test_what_the_backend_would_run_on_the_cpu_is_not_the_devices_answer(devices):
    first = standing(devices, case("tanh", X), "npu").attempts[0]

    assert (first.status, first.kind) == ("unsupported", "no_kernel")
    assert "aten::tanh.out is not implemented for npu" in first.verdict.message


def test_a_full_device_is_no_refusal(devices):
    assert standing(devices, case("cos", X), "npu").status == "memory"


def test_a_kernels_late_error_is_not_blamed_on_the_conversion(devices):
    first = standing(devices, case("sin", X), "npu").attempts[0]

    assert (first.status, first.kind) == ("unsupported", "refusal")


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RESOURCE_EXHAUSTED: Failed to allocate request for 4.00GiB",
        "CUDA_ERROR_OUT_OF_MEMORY",
        "MPS backend out of memory",
    ],
)
def test_the_ways_to_say_that_a_device_is_full(message):
    with pytest.raises(RuntimeError) as caught:
        raise RuntimeError(message)

    assert blame.outcome_of(caught.value, []) == "memory"


def test_cudas_switches_are_set_whatever_an_import_did_to_them(devices, folder):
    assert standing(devices, case("tanh", X), "ieee").status == "ok"
    module = "xref_adapters.torch_adapter.precision"
    for reduced in (True, False):
        setting = f"{module}.set_precision('cuda', {reduced})"
        switches = f"[*{module}.precision_on('cuda').values(), torch.backends.cudnn.allow_tf32]"
        assert value_in(devices, "ieee", folder, f"{setting} and sum({switches})") == 3 * reduced


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("second", "jax.config.jax_default_matmul_precision == 'highest'"),
        ("second", "os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] == 'false'"),
        ("second", "os.environ['NVIDIA_TF32_OVERRIDE'] == '0'"),
        ("tf0", "not tensorflow.config.experimental.tensor_float_32_execution_enabled()"),
        ("tf0", "os.environ['TF_FORCE_GPU_ALLOW_GROWTH'] == 'true'"),
    ],
)
def test_a_device_starts_in_full_precision_and_takes_no_memory_ahead(devices, folder, name, holds):
    assert value_in(devices, name, folder, holds) == 1


def test_a_files_function_is_compiled_with_its_imports_and_as_last_edited(devices, folder):
    (folder / "beside.py").write_text("PICKED = 0")
    call = UserCall("compiled", references_named(["compiled"])[0], f"{folder}/picks.py:f")
    for picked in (0, 1):  # it computes nothing, so no C++ compiler is needed
        (folder / "picks.py").write_text(
            f"import beside\ndef f(*inputs): return inputs[beside.PICKED + {picked}]"
        )
        answer = compare_calls(devices, [call], [np.int64([0]), np.int64([1])], {}).answers

        assert answer["compiled"].outputs == [picked], answer["compiled"].message
