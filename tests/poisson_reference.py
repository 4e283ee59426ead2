"""The finite-volume equations assembled one node at a time, for scipy's direct solver."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

FACES = ["left", "right", "bottom", "top", "front", "back"]


def face_options(faces):
    return " ".join(f"--{name} {face}" for name, face in zip(FACES, faces, strict=False))


def direct_solution(source, coefficient, fixed, faces, spacing):
    """Arrays are [z][y][x]; `faces` and `spacing` start with x, as on the command line."""
    shape, last = source.shape, source.ndim - 1
    held = np.full(shape, np.nan)
    widths = []
    for axis in range(source.ndim):
        width = np.full(shape[last - axis], float(spacing[axis]))
        for end, face in zip((0, -1), faces[2 * axis : 2 * axis + 2], strict=True):
            width[end] /= 1 if face == "periodic" else 2
            if not face[0].isalpha():
                held[(slice(None),) * (last - axis) + (end,)] = float(face)
        widths.append(width)
    held = np.where(np.isnan(fixed), held, fixed)

    matrix, inflow = scipy.sparse.lil_array((source.size, source.size)), np.zeros(source.size)
    for row, node in enumerate(np.ndindex(shape)):
        if not np.isnan(held[node]):
            matrix[row, row], inflow[row] = 1, held[node]
            continue
        own = coefficient[node]
        volume = np.prod([width[node[last - axis]] for axis, width in enumerate(widths)])
        inflow[row] = source[node] * volume
        for side, face in enumerate(faces):
            axis, other = side // 2, list(node)
            area = volume / widths[axis][node[last - axis]]
            other[last - axis] += 1 if side % 2 else -1
            if face == "periodic" or 0 <= other[last - axis] < shape[last - axis]:
                other = tuple(np.mod(other, shape))
                between = 2 / (1 / own + 1 / coefficient[other]) if np.isnan(held[other]) else own
                matrix[row, row] += between * area / spacing[axis]
                matrix[row, np.ravel_multi_index(other, shape)] -= between * area / spacing[axis]
                continue
            kind, _, text = face.partition(":")
            numbers = [float(number) for number in (text or "0").split(",")]
            inflow[row] += area * np.prod(numbers) * (own if kind == "neumann" else 1)
            matrix[row, row] += area * numbers[0] * (kind == "robin")
    return scipy.sparse.linalg.spsolve(matrix.tocsr(), inflow).reshape(shape)
