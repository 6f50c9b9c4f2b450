from xref.adapter import Bindings
from xref_adapters.common.activation import only_with
from xref_adapters.onnxruntime_adapter.session import node

BINDINGS: Bindings = {
    "nll_loss": node("NegativeLogLikelihoodLoss"),
    "cross_entropy": only_with(node("SoftmaxCrossEntropyLoss"), label_smoothing=0),
}
