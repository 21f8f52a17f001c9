"""Writes the few messages of onnx.proto that a plain network needs.

The onnx package would do the same, but importing it takes half a second, which every command would pay.
"""

import struct
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Attribute = int | float | list[int]

_IR_VERSION, _OPSET = 8, 17
_FLOAT, _INT, _INTS = 1, 2, 7  # types of attribute; the first is also the type of a tensor


def model(nodes: Sequence[bytes], constants: Sequence[bytes], inputs: Sequence[bytes], outputs: Sequence[str]) -> bytes:
    graph = _field(1, *nodes) + _field(2, "network") + _field(5, *constants) + _field(11, *inputs)
    graph += _field(12, *(_field(1, name) for name in outputs))
    return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPSET))


def node(operator: str, inputs: Sequence[str], output: str, attributes: Mapping[str, Attribute]) -> bytes:
    settings = (_field(1, name) + _attribute(value) for name, value in attributes.items())
    return _field(1, *inputs) + _field(2, output) + _field(4, operator) + _field(5, *settings)


def constant(name: str, values: NDArray[np.float32]) -> bytes:
    return _field(1, *values.shape) + _field(2, _FLOAT) + _field(8, name) + _field(9, values.astype("<f4").tobytes())


def variable(name: str, shape: Sequence[int | str]) -> bytes:
    """A tensor of floats. A size that is given as a name is free."""
    sizes = _field(1, *(_field(1 if isinstance(size, int) else 2, size) for size in shape))
    return _field(1, name) + _field(2, _field(1, _field(1, _FLOAT) + _field(2, sizes)))


def _attribute(value: Attribute) -> bytes:
    if isinstance(value, list):
        return _field(8, *value) + _field(20, _INTS)
    if isinstance(value, int):
        return _field(3, value) + _field(20, _INT)
    return _field(2, value) + _field(20, _FLOAT)


def _field(number: int, *values: int | float | str | bytes) -> bytes:
    """A field of a protocol buffer, repeated for each value."""
    pieces = []
    for value in values:
        if isinstance(value, int):
            pieces += [_varint(number << 3), _varint(value)]
        elif isinstance(value, float):
            pieces += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            pieces += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(pieces)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
