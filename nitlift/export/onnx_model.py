"""ONNX: the input `sdr`, the output `pq`, and each trim as an input that may be left out."""

import io
from unittest import mock

import torch

from nitlift.errors import InputError
from nitlift.export.still_graph import Graph
from nitlift.steps.trims import TRIMS

_OPSET = 17


def onnx_bytes(graph: Graph, format_version: int) -> bytes:
    try:
        import onnx
    except ImportError as error:
        raise InputError("ONNX export needs the onnx package: in nitlift's clone, pip install '.[onnx]'") from error
    example, saved, sides = graph.example(), io.BytesIO(), {2: "height", 3: "width"}
    try:
        with mock.patch("torch._C._jit_onnx_log"):  # or a failure prints the whole graph
            torch.onnx.export(
                graph,
                example,
                saved,  # type: ignore[arg-type]
                input_names=["sdr", *TRIMS],
                output_names=["pq"],
                dynamic_axes={"sdr": {1: "channels", **sides}, "pq": sides},
                opset_version=_OPSET,
                do_constant_folding=False,
                dynamo=False,
            )
    except torch.onnx.errors.OnnxExporterError as error:
        raise InputError("ONNX lacks an operation of this network; export it as .pt") from error
    model = onnx.load_from_string(saved.getvalue())
    used = {value.name for value in model.graph.input}
    for name, default in zip(TRIMS, example[1:], strict=True):
        if name not in used:  # a model may have no use for a trim, but a host sets them all
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(default.numpy(), name))
    model.producer_name, model.model_version = "nitlift", format_version
    return bytes(model.SerializeToString())
