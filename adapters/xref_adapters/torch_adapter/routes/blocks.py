import torch

from xref.adapter import Bindings
from xref_adapters.common.blocks import composites
from xref_adapters.torch_adapter.routes.padding import constant_pad

BINDINGS: Bindings = {
    **composites(torch, constant_pad),
    "pixel_shuffle": torch.pixel_shuffle,
    "pixel_unshuffle": torch.pixel_unshuffle,
    "channel_shuffle": torch.channel_shuffle,
}
