"""Whether a case means what its line does: real Paddle makes the line's call on the same data.

The comparison is loose. It looks for another meaning, and leaves accuracy to the judge.
"""

import pickle
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from xref.base.arrays import numpy_dtype
from xref.case_lines.convert import case_of, mapped, tensors_in
from xref.case_lines.syntax import parse_call
from xref.case_lines.tensor import Tensor
from xref.engine import checked, materialise
from xref.errors import Invalid
from xref.numerics.rounding import widest
from xref.oracle import expect

SAME, BOTH_REFUSE = "valid, and Paddle's answer is the case's", "invalid, and Paddle refuses it"
REFUSED, ACCEPTED = "valid, but Paddle refuses it or dies", "invalid, but Paddle answers it"
OTHER = "valid, but Paddle's answer is another"
# Where the documented layout of the case's result is not that of Paddle's.
LAYOUTS = {
    "scaled_dot_product_attention": lambda given, shapes: [given[0].swapaxes(1, 2)],
    "cross_entropy": lambda given, shapes: [given[0].reshape(shapes[0])],
    "nonzero": lambda given, shapes: [x.ravel() for x in given],
    "slogdet": lambda given, shapes: [given[0][0], given[0][1].real],
}


def in_paddle(python, calls):
    with tempfile.TemporaryDirectory() as folder:
        source, answers = Path(folder, "calls"), Path(folder, "answers")
        source.write_bytes(b"".join(map(pickle.dumps, calls)))
        script = Path(__file__).with_name("paddle_calls.py")
        subprocess.run([python, script, source, answers], check=True, capture_output=True)
        with answers.open("rb") as file:
            return [pickle.load(file) for _ in calls]


def posed(line):
    """The line's call with data, and the case's operator and exact outputs, or why it has none."""
    call = parse_call(line)
    found = mapped(call)
    problem = materialise(checked(case_of(call, found)))
    data = {
        tensor.place: array.transpose(np.argsort(tensor.permute)) if tensor.permute else array
        for tensor, (_, array) in zip(tensors_in(found.operands), problem.tensors(), strict=True)
    }

    def with_data(value):
        if isinstance(value, Tensor):
            given = data.get(value.place, 1 if value.chosen is None else value.chosen)
            array = np.array(given, numpy_dtype(value.dtype), order="C")
            return np.resize(array, value.shape) if array.size else array.reshape(value.shape)
        if isinstance(value, slice):
            return slice(*with_data((value.start, value.stop, value.step)))
        return type(value)(map(with_data, value)) if isinstance(value, list | tuple) else value

    try:
        outputs, is_typed = expect(problem).outputs, not problem.typing().is_open
    except Invalid as invalid:
        outputs, is_typed = str(invalid), False
    keywords = {key: with_data(value) for key, value in call.keywords.items()}
    return (call.api, with_data(call.arguments), keywords), (found.op, outputs, is_typed)


def standing(op, outputs, is_typed, given):
    """One of the five constants, and a detail."""
    if isinstance(outputs, str):
        return BOTH_REFUSE if isinstance(given, str) else ACCEPTED, outputs
    if isinstance(given, str):
        return REFUSED, given
    shapes = [output.array.shape for output in outputs]
    given = LAYOUTS[op](given, shapes) if op in LAYOUTS else given
    if shapes != [x.shape for x in given]:
        return OTHER, f"shapes {[x.shape for x in given][:3]}, not {shapes[:3]}"
    for output, actual in zip(outputs, given, strict=True):
        if is_typed and actual.dtype != output.array.dtype and not output.is_index:
            return OTHER, f"{actual.dtype}, not {output.array.dtype}"
        if not output.by_property and not _is_near(output, actual):
            return OTHER, f"{actual.ravel()[:4]}, not {output.array.ravel()[:4]}"
    return SAME, ""


def _is_near(output, actual):
    judged = ... if output.open_elements is None else ~output.open_elements
    wanted, found = (widest(x)[judged].astype(complex) for x in (output.array, actual))
    share = 0.05 if "float16" in actual.dtype.name else 1e-3 * ("int" not in actual.dtype.name)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    with np.errstate(invalid="ignore"):
        return np.allclose(found, wanted, share, share * scale, equal_nan=True)


def standings(python, problems):
    """For what `posed` gave."""
    answers = in_paddle(python, [call for call, _ in problems])
    return [standing(*exact, given) for (_, exact), given in zip(problems, answers, strict=True)]
