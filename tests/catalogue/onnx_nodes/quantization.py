import onnx

from onnx_nodes import NotInCatalogue


def dtype_named(number):
    return onnx.helper.tensor_dtype_to_np_dtype(number).name


def quantize(run, x, scale, zero_point=None, *, output_dtype=2, saturate=1, **attrs):
    dtype = dtype_named(output_dtype) if zero_point is None else zero_point.dtype.name
    if dtype in ("int2", "uint2"):
        raise NotInCatalogue
    attrs |= {"saturate": bool(saturate)} if "float8" in dtype else {}
    return run("quantize_linear", x, scale, zero_point, dtype=dtype, **attrs)


def dequantize(run, x, scale, *zero_point, output_dtype=0, **attrs):
    scale = scale.astype(dtype_named(output_dtype)) if output_dtype else scale
    return run("dequantize_linear", x, scale, *zero_point, **attrs)


NODES = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "MatMulInteger": lambda run, *inputs: run("integer_matmul", *inputs),
    "QLinearMatMul": lambda run, *inputs: run("requantized_matmul", *inputs),
}
