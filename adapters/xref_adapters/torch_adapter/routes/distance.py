import torch
from torch.nn import functional

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "cdist": torch.cdist,
    "pairwise_distance": lambda x1, x2, *, p, eps, keepdims: functional.pairwise_distance(
        x1, x2, p, eps, keepdims
    ),
    "cosine_similarity": lambda x1, x2, *, axis, eps: functional.cosine_similarity(
        x1, x2, axis, eps
    ),
}
