"""A device's or a golden's dump, read as the outputs of one case."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype
from xref.commands.check.likeness import is_mostly_near
from xref.commands.check.matching import Matcher
from xref.errors import XrefError
from xref.files.damage import naming
from xref.files.narrowing import from_bit_patterns, is_same_sort, narrowed
from xref.files.packing import from_codes
from xref.files.tensors import from_bytes, from_raw, is_opaque, other_size, stored_tensors
from xref.graph import operator_of
from xref.judge import Answer
from xref.oracle import Expectation, ExpectedOutput
from xref.records.case import Case, Input
from xref.records.nibbles import Nibbles
from xref.spec.cases import each_input
from xref.spec.signature import Parameter

Files = Sequence[Path | None]  # None stands for a tensor that is left out


@dataclass(frozen=True)
class _Dump:
    file: Path | None
    tensors: dict[str, Array]

    @property
    def only(self) -> Array | None:
        return next(iter(self.tensors.values()), None)

    @property
    def key(self) -> str | None:
        """That of its only tensor, if whoever saved it gave one."""
        unnamed = ("0", "arr_0", self.file and self.file.stem)
        return next((key for key in self.tensors if key not in unnamed), None)

    @property
    def is_run(self) -> bool:
        """Whether it is a run by itself, and not one output among the files of a run."""
        return len(self.tensors) > 1


def with_input_files(case: Case, files: Files, nibbles: Nibbles | None = None) -> Case:
    """The case with these files as its tensors' data, in place of the values that it describes."""
    count = len(list(case.tensors()))
    if not files:
        return case
    if len(files) != count:
        raise XrefError(f"{len(files)} files for --input, but the case has {count} tensors")
    remaining = iter(files)

    def from_file(parameter: Parameter, tensor: Input) -> Input:
        if (file := next(remaining)) is None:
            return tensor
        is_packed = dtypes.bits_of(tensor.dtype) == 4
        plain = Input(tensor.shape, tensor.dtype, file=file, nibbles=nibbles if is_packed else None)
        return replace(plain, permute=tensor.permute, flip=tensor.flip)

    return each_input(operator_of(case), case, from_file)


def read_runs(
    files: Files,
    expectation: Expectation,
    unjudged: Sequence[Input] = (),
    *,
    may_be_wider: bool = False,
    nibbles: Nibbles | None = None,
) -> list[Answer]:
    """The outputs of each run. The files follow one another, output by output and run after run.

    `unjudged` are a kernel's further outputs, which xref has no answer for.
    """
    expected = expectation.outputs
    matcher = matcher_for(expectation)
    runs: list[Answer] = []
    for dumps in _runs_of([_dump_in(file) for file in files], matcher, unjudged):
        with _naming(dumps):
            answer = _matched(dumps, matcher, len(unjudged))
        fitted: list[Array | None] = []
        for array, output in zip(answer, expected, strict=True):
            with _naming([dump for dump in dumps if dump.is_run or dump.only is array]):
                is_open = expectation.typing.is_open and not expectation.problem.out_dtype
                is_free = may_be_wider or is_open
                fitted.append(None if array is None else _fitted(array, output, is_free, nibbles))
        runs.append(fitted)
    if len({tuple(array is None for array in run) for run in runs}) > 1:
        raise XrefError(
            f"the files do not make runs of the same outputs; the case has {len(expected)}"
        )
    return runs if may_be_wider else [list(map(_unwidened, run, expected)) for run in runs]


def read_answer(
    files: Files,
    expectation: Expectation,
    unjudged: Sequence[Input] = (),
    nibbles: Nibbles | None = None,
) -> Answer | None:
    """The outputs of a golden or a third party, if there are files."""
    runs = read_runs(files, expectation, unjudged, may_be_wider=True, nibbles=nibbles)
    if len(runs) > 1:
        raise XrefError("--golden and --third-party each take one file for each output")
    return runs[0] if runs else None


def matcher_for(expectation: Expectation) -> Matcher:
    def fits(array: Array, number: int) -> bool:
        want = expectation.outputs[number].form
        try:
            fitted = _fitted(array, expectation.outputs[number], may_be_wider=True)
        except XrefError:
            return False
        return fitted.shape == want.shape and is_same_sort(fitted.dtype.name, want.dtype.name)

    return Matcher(expectation, fits)


def _dump_in(file: Path | None) -> _Dump:
    tensors = stored_tensors(file) if file else {}
    if file and not tensors:
        raise XrefError(f"{file}: holds no tensor")
    return _Dump(file, tensors)


def _naming(dumps: Sequence[_Dump]) -> AbstractContextManager[None]:
    return naming(", ".join(str(dump.file or "none") for dump in dumps))


def _runs_of(
    dumps: Sequence[_Dump], matcher: Matcher, unjudged: Sequence[Input]
) -> Iterator[Sequence[_Dump]]:
    count = matcher.count
    if _hold_unjudged(dumps, matcher, unjudged):
        count += len(unjudged)
    run: list[_Dump] = []
    for dump in dumps:
        if run and (dump.is_run or run[0].is_run or len(run) == count):
            yield run
            run = []
        run.append(dump)
    if run:
        yield run


def _hold_unjudged(dumps: Sequence[_Dump], matcher: Matcher, unjudged: Sequence[Input]) -> bool:
    """Whether the files after the judged outputs are the kernel's others, and not another run."""
    further = [dump.only for dump in dumps if not dump.is_run][matcher.count :][: len(unjudged)]
    given = [array for array in further if array is not None]
    if len(given) < len(further):
        return True
    if not all(matcher.fits(array, n % matcher.count) for n, array in enumerate(given)):
        return True
    sizes = cycle(output.size for output in matcher.expectation.outputs)
    if given and all(tensor.size == next(sizes) for tensor in unjudged[: len(given)]):
        raise XrefError(
            f"file {matcher.count + 1} could be another run, or an output that xref has no "
            "answer for; give none in the place of such an output"
        )
    return False


def _matched(dumps: Sequence[_Dump], matcher: Matcher, unjudged: int) -> Answer:
    first, surplus = dumps[0], range(matcher.count, matcher.count + unjudged)
    if first.is_run or (len(dumps) == 1 and first.key):
        others = {f"{prefix}{n}" for n in surplus for prefix in ("", "arr_", "output_")}
        return matcher.by_key({k: array for k, array in first.tensors.items() if k not in others})
    dumps = dumps[: matcher.count]
    keys = [dump.key or (dump.file.stem if dump.file else "") for dump in dumps]
    return matcher.in_order([dump.only for dump in dumps], keys)


def _fitted(
    array: Array, expected: ExpectedOutput, may_be_wider: bool, nibbles: Nibbles | None = None
) -> Array:
    """The dump in the output's shape, with the dtype that its bytes or bit patterns stand for."""
    want = expected.form
    array = from_codes(array, want.shape, want.dtype.name, nibbles)
    if is_opaque(array):
        array = _from_raw(array, expected, may_be_wider)
    array = from_bit_patterns(array, want.dtype.name)
    if array.dtype.name not in dtypes.ALL:
        raise XrefError(f"holds {array.dtype}, which is no tensor's dtype")
    if array.ndim <= 1 and array.shape != want.shape:
        if array.size != want.size:
            raise XrefError(f"holds {array.size} elements, but {list(want.shape)} has {want.size}")
        return array.reshape(want.shape)
    return array


def _from_raw(opaque: Array, expected: ExpectedOutput, may_be_wider: bool) -> Array:
    """Twice the bytes may be a wider dtype or a padded buffer, which only the values can tell."""
    want = expected.form
    dtype = "int32" if expected.is_index else want.dtype.name
    array = from_raw(opaque, want.shape, dtype, "int64" if expected.is_index else None)
    if array.dtype.name == dtype or opaque.itemsize > 1:
        return array
    start = from_bytes(opaque[: want.size * numpy_dtype(dtype).itemsize], dtype)
    region, right = expected.sample()
    as_start, as_wider = (np.asarray(x.reshape(want.shape)[region]) for x in (start, array))
    is_padded = is_mostly_near(as_start, right) and not is_mostly_near(as_wider, right)
    may_lose = may_be_wider or expected.is_index
    if is_padded or not (may_lose or narrowed(array, dtype) is not array):
        reason = other_size(opaque, want.shape, dtype)
        raise XrefError(
            f"{reason}; cut off any padding, or give out_dtype if the output is {array.dtype}"
        )
    return array


def _unwidened(array: Array | None, expected: ExpectedOutput) -> Array | None:
    """A file's dtype tells nothing against a device whose values are all of the right one."""
    return None if array is None else narrowed(array, expected.dtype.name)
