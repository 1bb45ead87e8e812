"""Rewrites a graph's weight products and word embeddings in int8.

ONNX Runtime's own dynamic quantisation scales a whole batch by its largest value, so one text's score moves with
its neighbours. Here each token has its own scale, and each output channel too.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_LEVELS = 127
# The tables of positions and segments are small, and stay as they are.
_LEAST_WORDS = 600


def _quantize_tokens(name: str) -> list[Any]:
    """On the tokens as one list, the operator takes a scale for each, and so no pass is spent on dividing."""
    make = helper.make_node
    zero = helper.make_tensor("zero", TensorProto.UINT8, [1], [128])
    return [
        make("Abs", [name], [f"{name}.abs"]),
        make("ReduceMax", [f"{name}.abs", "int8.last_axis"], [f"{name}.largest"]),
        make("Max", [f"{name}.largest", "int8.tiny"], [f"{name}.scale"]),
        make("Mul", [f"{name}.scale", "int8.step"], [f"{name}.step"]),
        make("Reshape", [f"{name}.step", "int8.last_axis"], [f"{name}.steps"]),
        make("Shape", [f"{name}.steps"], [f"{name}.count"]),
        make("ConstantOfShape", [f"{name}.count"], [f"{name}.zeros"], value=zero),
        make("Flatten", [name], [f"{name}.tokens"], axis=-1),
        make("QuantizeLinear", [f"{name}.tokens", f"{name}.steps", f"{name}.zeros"], [f"{name}.levels"], axis=0),
        make("Shape", [name], [f"{name}.shape"]),
        make("Reshape", [f"{name}.levels", f"{name}.shape"], [f"{name}.int8"]),
    ]


def _product(inputs: str, weight: str, output: str) -> list[Any]:
    operands = [f"{inputs}.int8", f"{weight}.int8", "int8.step", f"{weight}.scale", "int8.zero", f"{weight}.zero"]
    return [
        helper.make_node("MatMulIntegerToFloat", operands, [f"{output}.unit"], domain="com.microsoft"),
        helper.make_node("Mul", [f"{output}.unit", f"{inputs}.scale"], [output]),
    ]


def _lookup(table: str, ids: str, output: str) -> list[Any]:
    make = helper.make_node
    return [
        make("Gather", [f"{table}.int8", ids], [f"{output}.int8"]),
        make("Gather", [f"{table}.scale", ids], [f"{output}.scale"]),
        make("Cast", [f"{output}.int8"], [f"{output}.levels"], to=TensorProto.FLOAT),
        make("Mul", [f"{output}.levels", f"{output}.scale"], [output]),
    ]


def _in_int8(name: str, values: np.ndarray, largest: np.ndarray) -> dict[str, np.ndarray]:
    scale = np.maximum(largest, 1e-12) / _LEVELS
    return {f"{name}.int8": np.rint(values / scale).astype(np.int8), f"{name}.scale": scale}


def _table_in_int8(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    return _in_int8(name, table, np.abs(table).max(1, keepdims=True))


def _weight_in_int8(name: str, weight: np.ndarray) -> dict[str, np.ndarray]:
    """x86 without VNNI adds each two neighbouring products in 16 bits.

    That can't overflow if the two weights' sum fits in 8, which costs far less than giving up a bit of every weight.
    """
    sums = np.add.reduceat(weight, np.arange(0, len(weight), 2))
    return _in_int8(name, weight, np.maximum(np.abs(weight).max(0), np.abs(sums).max(0)))


def _matrices(graph: Any) -> dict[str, np.ndarray]:
    """The weights by name. The exporter leaves one that is used twice behind a Transpose."""
    stored = (each for each in graph.initializer if each.data_type == TensorProto.FLOAT and len(each.dims) == 2)
    weights = {each.name: numpy_helper.to_array(each) for each in stored}
    turned = [node for node in graph.node if node.op_type == "Transpose" and node.input[0] in weights]
    return weights | {node.output[0]: np.ascontiguousarray(weights[node.input[0]].T) for node in turned}


def quantize(proto: Any) -> None:
    graph, weights = proto.graph, _matrices(proto.graph)
    constants: dict[str, np.ndarray] = {
        "int8.last_axis": np.array([-1]),
        "int8.tiny": np.array(1e-12, dtype=np.float32),
        "int8.step": np.array(1 / _LEVELS, dtype=np.float32),
        "int8.zero": np.array(128, dtype=np.uint8),
    }
    nodes, quantized = [], set()
    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] in weights and len(weights[node.input[0]]) >= _LEAST_WORDS:
            constants |= _table_in_int8(node.input[0], weights[node.input[0]])
            nodes += _lookup(node.input[0], node.input[1], node.output[0])
            continue
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        inputs, weight = node.input
        constants |= _weight_in_int8(weight, weights[weight])
        # The operator's default, but without it ONNX Runtime 1.24 to 1.28 aborts on x86 without VNNI.
        constants[f"{weight}.zero"] = np.zeros(weights[weight].shape[1], dtype=np.int8)
        nodes += [] if inputs in quantized else _quantize_tokens(inputs)
        nodes += _product(inputs, weight, node.output[0])
        quantized.add(inputs)
    read = {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if node.output[0] in read or node.output[0] not in weights]
    used = {name for node in nodes for name in node.input}
    kept = [each for each in graph.initializer if each.name in used]
    kept += [numpy_helper.from_array(values, name) for name, values in constants.items()]
    proto.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
