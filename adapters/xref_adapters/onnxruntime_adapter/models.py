"""The nodes of a user's model. The host calls these functions by name."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from xref_adapters.onnxruntime_adapter import session

_WEIGHTS = "session.optimized_model_external_initializers_file_name"


def run_node(
    *values: Any,
    model: str,
    names: Sequence[str],
    constants: Sequence[str],
    texts: Mapping[str, Any],
) -> list[Any]:
    """`model` has one node and no inputs. A list among the values is a sequence.

    Gives the outputs' tensors, after the bytes of a JSON list that has for each output "tensor",
    the length of a sequence, {"text": strings}, or null for anything else.
    """
    proto = onnx.load_model_from_string(base64.b64decode(model))
    given = dict(zip(names, values, strict=True))
    given |= {name: np.array(text, object) for name, text in texts.items()}
    sequences = {name: x for name, x in given.items() if isinstance(x, list)}
    arrays = {name: np.asarray(x, order="C") for name, x in given.items() if name not in sequences}
    # A kernel may pack a constant beforehand, and then takes another path.
    fed = session.add_inputs(proto.graph, arrays, constants)
    for name, tensors in sequences.items():
        like = [*tensors, *arrays.values(), np.float32()][0]
        kind = session.element_type(like.dtype)
        proto.graph.input.append(onnx.helper.make_tensor_sequence_value_info(name, kind, None))
    ready = session.session_of(proto.SerializeToString(), session.options_for_a_session())
    kinds = [x.type for x in (*ready.get_inputs(), *ready.get_outputs())]
    if all(kind.startswith("tensor(") and kind != "tensor(string)" for kind in kinds):
        outputs = session.outputs_of(ready, fed)
    else:
        outputs = ready.run(None, fed | sequences)
    forms = [*map(_form, outputs)]
    tensors = [x for x, form in zip(outputs, forms, strict=True) if isinstance(form, str | int)]
    return [np.frombuffer(json.dumps(forms).encode(), np.uint8), *tensors]


def _form(output: Any) -> Any:
    if isinstance(output, np.ndarray):
        return {"text": output.tolist()} if output.dtype == object else "tensor"
    is_sequence = isinstance(output, list) and all(_form(x) == "tensor" for x in output)
    return len(output) if is_sequence else None


def optimize(*, source: str, target: str) -> list[Any]:
    """Writes the model with its nodes fused. The level above this one changes tensors' layouts."""
    options = session.options_for_a_session()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = target
    options.add_session_config_entry(_WEIGHTS, "weights")
    session.session_of(source, options)
    return []
