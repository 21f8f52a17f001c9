"""MobileNetV3-small as an ONNX graph, built from its published weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

# For each stage of inverted residual blocks: their number, the first one's stride, and their activation.
_STAGES = {1: (2, 2, "Relu"), 2: (3, 2, "HardSwish"), 3: (2, 1, "HardSwish"), 4: (3, 2, "HardSwish")}
_BATCH_NORM_EPSILON = 1e-5


def build(weights: Mapping[str, NDArray[np.float32]]) -> bytes:
    """A model from `pictures` (batch, 3, height, width) to the feature maps of its last four stages."""
    graph = _Graph(weights)
    x = graph.add("HardSwish", graph.convolve("pictures", "conv_stem", "bn1", stride=2))
    x = graph.add("Relu", graph.convolve(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", stride=2))
    x = graph.convolve(graph.excite(x, "blocks.0.0"), "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    stages = []
    for stage, (blocks, stride, activation) in _STAGES.items():
        x = graph.bottleneck(x, f"blocks.{stage}.0", stride, activation)
        for block in range(1, blocks):
            x = graph.add("Add", x, graph.bottleneck(x, f"blocks.{stage}.{block}", 1, activation))
        stages.append(x)
    stages.append(graph.add("HardSwish", graph.convolve(x, "blocks.5.0.conv", "blocks.5.0.bn1")))

    inputs = [helper.make_tensor_value_info("pictures", TensorProto.FLOAT, ["batch", 3, "height", "width"])]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in stages[-4:]]
    body = helper.make_graph(graph.nodes, "mobilenetv3_small", inputs, outputs, graph.constants)
    return bytes(helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString())


class _Graph:
    def __init__(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def convolve(self, x: str, layer: str, batch_norm: str = "", stride: int = 1) -> str:
        kernel = self.weights[f"{layer}.weight"]
        if batch_norm:
            gain, shift, mean, variance = (
                self.weights[f"{batch_norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
            )
            scale = gain / np.sqrt(variance + np.float32(_BATCH_NORM_EPSILON))
            kernel, bias = kernel * scale[:, None, None, None], shift - mean * scale
        else:
            bias = self.weights[f"{layer}.bias"]
        names = f"{layer}.kernel", f"{layer}.bias"
        self.constants += map(numpy_helper.from_array, (kernel, bias), names)
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        return self.add("Conv", x, *names, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4, group=groups)

    def excite(self, x: str, block: str) -> str:
        if f"{block}.se.conv_reduce.weight" not in self.weights:
            return x
        squeezed = self.add("Relu", self.convolve(self.add("GlobalAveragePool", x), f"{block}.se.conv_reduce"))
        gate = self.add("HardSigmoid", self.convolve(squeezed, f"{block}.se.conv_expand"), alpha=1 / 6, beta=0.5)
        return self.add("Mul", x, gate)

    def bottleneck(self, x: str, block: str, stride: int, activation: str) -> str:
        x = self.add(activation, self.convolve(x, f"{block}.conv_pw", f"{block}.bn1"))
        x = self.add(activation, self.convolve(x, f"{block}.conv_dw", f"{block}.bn2", stride))
        return self.convolve(self.excite(x, block), f"{block}.conv_pwl", f"{block}.bn3")
