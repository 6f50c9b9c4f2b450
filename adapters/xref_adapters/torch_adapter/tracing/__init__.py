"""Traces PyTorch functions and modules."""

import torch

from xref.base.graph import Tracer
from xref_adapters.torch_adapter.tracing.running import gradients, run, trace
from xref_adapters.torch_adapter.tracing.tensors import to_array, to_tensor

tracer = Tracer(
    owns=lambda x: isinstance(x, torch.Tensor | torch.nn.Module),
    trace=trace,
    to_tensor=to_tensor,
    to_array=to_array,
    run=run,
    gradients=gradients,
)
