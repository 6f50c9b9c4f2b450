"""Makes calls in real Paddle, in Paddle's own environment: `python paddle_calls.py CALLS ANSWERS`.

Both files are streams of pickles. A call is (name, arguments, keywords), with each tensor an array.
An answer is a list of arrays, or the text of a refusal. A call that kills Paddle is refused too.
"""

import functools
import inspect
import os
import pickle
import signal
import sys
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import paddle

DIED = "Paddle died"


def pickles_in(path):
    with Path(path).open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def with_tensors(value):
    if isinstance(value, np.ndarray):
        return paddle.to_tensor(value.view("uint16") if value.dtype.name == "bfloat16" else value)
    if isinstance(value, slice):
        return slice(*with_tensors((value.start, value.stop, value.step)))
    return type(value)(map(with_tensors, value)) if isinstance(value, list | tuple) else value


def as_array(tensor):
    array = tensor.contiguous().numpy()
    return array.view(ml_dtypes.bfloat16) if tensor.dtype == paddle.bfloat16 else array


def answer(name, arguments, keywords):
    function = functools.reduce(getattr, name.split(".")[1:], paddle)
    if arguments is None:  # asks for its parameters
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind.name, p.default) for p in parameters]
    arguments = with_tensors(arguments)
    result = function(*arguments, **{key: with_tensors(x) for key, x in keywords.items()})
    result = arguments[0] if name.endswith("__setitem__") else result
    return [as_array(x) for x in (result if isinstance(result, list | tuple) else [result])]


def answer_all(calls, path):
    with Path(path).open("ab", buffering=0) as file:
        for call in calls:
            signal.alarm(30)
            try:
                given = answer(*call)
            except Exception as error:
                given = f"{type(error).__name__}: {error}"
            file.write(pickle.dumps(given))


def main(source, destination):
    warnings.simplefilter("ignore")
    calls, done = list(pickles_in(source)), 0
    Path(destination).write_bytes(b"")
    with Path(destination).open("rb") as answers:
        while done < len(calls):
            # A few at a time, since a call may spoil the heap for those after it.
            end = min(done + 20, len(calls))
            if not os.fork():
                answer_all(calls[done:end], destination)
                os._exit(0)
            os.wait()
            while answers.peek(1):
                pickle.load(answers)
                done += 1
            if done < end:
                with Path(destination).open("ab") as file:
                    pickle.dump(DIED, file)
                pickle.load(answers)
                done += 1


if __name__ == "__main__":
    main(*sys.argv[1:])
