"""Masks of cells or of pixels."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID

Mask = NDArray[np.bool_]


def components(cells: Mask) -> NDArray[np.int32]:
    """Numbers the parts that are connected in time or space, from 1. Importing scipy.ndimage would slow a search."""
    numbers = np.arange(cells.size).reshape(cells.shape)
    ends = []
    for axis in range(cells.ndim):
        along, numbered = np.moveaxis(cells, axis, 0), np.moveaxis(numbers, axis, 0)
        touch = along[:-1] & along[1:]
        ends.append((numbered[:-1][touch], numbered[1:][touch]))
    first, second = np.concatenate(ends, axis=1)
    _, labels = connected_components(coo_array((np.ones(len(first)), (first, second)), (cells.size,) * 2), False)
    return np.asarray((labels.reshape(cells.shape) + 1) * cells)


def widened(cells: Mask) -> Mask:
    return np.asarray(cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)


def bounds(mask: Mask) -> Box:
    (height, width), (x, y, across, down) = mask.shape, cv2.boundingRect(mask.view(np.uint8))
    return Box(x / width, y / height, (x + across) / width, (y + down) / height)


def cells_in(box: Box) -> Mask:
    """The cells that a box touches."""
    left, top, right, bottom = (GRID * edge for edge in box)
    cells = np.zeros((GRID, GRID), np.bool_)
    cells[int(top + 1e-6) : int(np.ceil(bottom - 1e-6)), int(left + 1e-6) : int(np.ceil(right - 1e-6))] = True
    return cells
