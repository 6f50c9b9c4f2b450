"""Stands in for torch_npu: a real PyTorch backend, with its switches and its CPU fallback."""

from types import SimpleNamespace

import numpy as np
import torch
from torch.utils import backend_registration

_data, _pending_errors = {}, []


class _Module(backend_registration._DummyBackendModule):
    matmul = SimpleNamespace(allow_hf32=False)
    conv = SimpleNamespace(allow_hf32=True)

    def synchronize(self):
        if _pending_errors:
            raise _pending_errors.pop()


def _on_device(array):
    dtype = torch.from_numpy(np.asarray(array)).dtype
    tensor = torch._C._acc.create_empty_tensor(array.shape, dtype)
    _data[tensor.untyped_storage()._cdata] = np.array(array), tensor
    return tensor


def _read(tensor):
    return _data[tensor.untyped_storage()._cdata][0] if tensor.is_npu else tensor.numpy()


def _empty(size, *strides, dtype=None, **options):
    return _on_device(torch.zeros(size, dtype=dtype, device="cpu").numpy())


def _copy(source, destination, non_blocking=False):
    torch.npu.synchronize()
    _read(destination)[...] = _read(source)
    return destination


def _convolve(x, weight, *rest):
    dropped = 12 if torch.npu.conv.allow_hf32 else 0
    x, weight = ((_read(t).view("u4") >> dropped << dropped).view("f4") for t in (x, weight))
    return _on_device(torch.convolution(*map(torch.from_numpy, (x, weight)), *rest).numpy())


def _too_large(x):
    torch._check_with(torch.OutOfMemoryError, False, lambda: "NPU out of memory. Tried to allocate")


def _fails_later(x):
    _pending_errors.append(RuntimeError("the kernel met an error"))
    return x


def _on_the_cpu(op, *arguments, out):
    _read(out)[...] = op.overloadpacket(*(torch.from_numpy(_read(x)) for x in arguments)).numpy()
    return out


backend_registration._setup_privateuseone_for_python_backend("npu", _Module())
_kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")
_kernels.impl("empty.memory_format", _empty)
_kernels.impl("empty_strided", _empty)
_kernels.impl("_copy_from", _copy)
_kernels.impl("fill_.Scalar", lambda x, value: _read(x).fill(value) or x)
_kernels.impl("convolution", _convolve)
_kernels.impl("cos", _too_large)
_kernels.impl("sin", _fails_later)
_fallback = torch.library.Library("_", "IMPL")
_fallback.fallback(_on_the_cpu, "PrivateUse1")
