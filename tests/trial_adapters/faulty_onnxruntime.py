"""Imported before the adapter, it gives ONNX Runtime faulty kernels for nodes of certain names."""

import os

import onnx
import onnxruntime

_Session = onnxruntime.InferenceSession


def _faulty(model, *arguments, **options):
    proto = onnx.load_model_from_string(model)
    node = proto.graph.node[0]
    if node.name == "/layers/layers.1/norm/LayerNormalization":
        node.attribute.append(onnx.helper.make_attribute("epsilon", 1e-3))
    if node.name == "crashes":
        os.abort()
    return _Session(proto.SerializeToString(), *arguments, **options)


onnxruntime.InferenceSession = _faulty
