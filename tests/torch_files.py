"""Files in the format of `torch.save`, made without PyTorch so that they can be wrong."""

import io
import zipfile


def _numbers(numbers):
    return b"(" + b"".join(b"J" + n.to_bytes(4, "little", signed=True) for n in numbers) + b"t"


def saved_tensor(shape, strides, offset=0):
    """The pickle of a float32 view of the file's one storage."""
    storage = b"(\x8c\x07storagectorch\nFloatStorage\n\x8c\x010\x8c\x03cpuK\x06tQ"
    view = _numbers([offset])[1:-1] + _numbers(shape) + _numbers(strides)
    hooks = b"\x89ccollections\nOrderedDict\n)R"
    return b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + hooks + b"tR."


def torch_file(index, storage=b""):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("x/data.pkl"), index)
        archive.writestr(zipfile.ZipInfo("x/data/0"), bytes(storage))
    return stream.getvalue()
