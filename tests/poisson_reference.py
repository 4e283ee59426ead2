"""The finite-volume equations assembled one node at a time, and solved directly."""

import numpy as np

FACES = ["left", "right", "bottom", "top", "front", "back"]


def face_options(faces):
    return " ".join(f"--{name} {face}" for name, face in zip(FACES, faces, strict=False))


class Network:
    """Conductances between free nodes, and from each of them to known values.

    Arrays are [z][y][x]; `faces` and `spacing` start with x, as on the command line.
    """

    def __init__(self, source, coefficient, fixed, faces, spacing):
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
        self.held = held = np.where(np.isnan(fixed), held, fixed)
        free = np.isnan(held)
        number = np.cumsum(free).reshape(shape) - 1

        self.inflow = np.zeros(free.sum())
        links, ties = [], []  # (node, node, conductance) and (node, value, conductance)
        for node in map(tuple, np.argwhere(free)):
            row, own = number[node], coefficient[node]
            volume = np.prod([width[node[last - axis]] for axis, width in enumerate(widths)])
            self.inflow[row] = source[node] * volume
            for side, face in enumerate(faces):
                axis, other = side // 2, list(node)
                area = volume / widths[axis][node[last - axis]]
                other[last - axis] += 1 if side % 2 else -1
                if face == "periodic" or 0 <= other[last - axis] < shape[last - axis]:
                    other[last - axis] %= shape[last - axis]
                    other, reach = tuple(other), area / spacing[axis]
                    if free[other]:
                        mean = 2 / (1 / own + 1 / coefficient[other])
                        links.append((row, number[other], mean * reach))
                    else:
                        ties.append((row, held[other], own * reach))
                    continue
                kind, _, text = face.partition(":")
                numbers = [float(word) for word in (text or "0").split(",")]
                if kind == "robin":
                    ties.append((row, numbers[1], area * numbers[0]))
                else:
                    self.inflow[row] += area * numbers[0] * (own if kind == "neumann" else 1)
        self.links, self.ties = (np.reshape(rows, (-1, 3)).T for rows in (links, ties))

    def residual(self, u):
        """Differences come first, and in extended precision."""
        residual = self.inflow.astype(np.longdouble)
        rows, others = self.links[:2].astype(int)
        np.add.at(residual, rows, self.links[2] * (u[others] - u[rows]))
        rows = self.ties[0].astype(int)
        np.add.at(residual, rows, self.ties[2] * (self.ties[1] - u[rows]))
        return residual

    def eliminate(self):
        """Gaussian elimination that never subtracts (Grassmann, Taksar and Heyman), and so keeps
        its digits at any contrast. Gives each node's later neighbours, their weights, its pivot."""
        n = len(self.inflow)
        between, to_ground, steps = np.zeros((n, n)), np.zeros(n), []
        np.add.at(between, tuple(self.links[:2].astype(int)), self.links[2])
        np.add.at(to_ground, self.ties[0].astype(int), self.ties[2])
        for node in range(n):
            later = node + 1 + np.flatnonzero(between[node, node + 1 :])
            conductances = between[node, later]
            pivot = conductances.sum() + to_ground[node]
            between[np.ix_(later, later)] += np.outer(conductances, conductances / pivot)
            to_ground[later] += conductances * (to_ground[node] / pivot)
            steps.append((later, conductances.astype(np.longdouble) / pivot, pivot))
        return steps

    def solve(self):
        steps = self.eliminate()
        u = np.full(len(steps), self.ties[1, 0], np.longdouble)
        for _ in range(2):
            change = self.residual(u)
            for node, (later, weights, _) in enumerate(steps):
                change[later] += weights * change[node]
            for node, (later, weights, pivot) in reversed(list(enumerate(steps))):
                change[node] = change[node] / pivot + weights @ change[later]
            u += change
        whole = self.held.copy()
        whole[np.isnan(whole)] = u
        return whole
