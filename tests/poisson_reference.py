"""The finite-volume equations assembled with numpy, and solved directly."""

import functools

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

FACES = ["left", "right", "bottom", "top", "front", "back"]


def face_options(faces, save=None):
    """A face is its text, or a prefix with numbers and arrays, which `save` makes files of."""
    texts = (
        face[0] + ",".join(str(save(x) if np.ndim(x) else x) for x in face[1:])
        if isinstance(face, tuple)
        else face
        for face in faces
    )
    return " ".join(f"--{name} {text}" for name, text in zip(FACES, texts, strict=False))


def condition(face):
    """Gives the kind, and its numbers or arrays."""
    if not isinstance(face, str):
        return face[0].rstrip(":") or "fixed", face[1:]
    kind, _, text = face.partition(":") if face[0].isalpha() else ("fixed", "", face)
    return kind, [float(word) for word in (text or "0").split(",")]


class Network:
    """Conductances between free nodes, and from each of them to known values.

    Arrays are [z][y][x]; `faces` and `spacing` start with x, as on the command line. So does
    `coefficient`, if it is a list with an array for each axis. A spacing may be a list of the
    cells' widths, or of the nodes' gaps.
    """

    def __init__(self, source, coefficient, fixed, faces, spacing, cells=False, shift=0.0):
        shape, last = source.shape, source.ndim - 1
        by_axis = coefficient if isinstance(coefficient, list) else [coefficient] * source.ndim
        shift = np.broadcast_to(shift, shape)
        held = np.full(shape, np.nan)
        widths, gaps = [], []
        for axis in range(source.ndim):
            n, walled = shape[last - axis], condition(faces[2 * axis])[0] != "periodic"
            given = np.broadcast_to(spacing[axis], n - (walled and not cells)).astype(float)
            gap = (given + np.roll(given, -1)) / 2 if cells else np.append(given, 0)[:n]
            width = given if cells else (gap + np.roll(gap, 1)) / 2
            gaps.append(gap)
            for end, face in zip((0, -1), faces[2 * axis : 2 * axis + 2], strict=True):
                kind, numbers = condition(face)
                if kind == "fixed" and not cells:
                    held[(slice(None),) * (last - axis) + (end,)] = numbers[0]
            widths.append(width)
        self.held = held = np.where(np.isnan(fixed), held, fixed)
        self.free = free = np.isnan(held) & (sum(by_axis) + shift > 0)
        number = np.cumsum(free).reshape(shape) - 1

        def along(axis, values):
            return np.broadcast_to(np.reshape(values, (-1, *[1] * axis)), shape)

        def rows(where, *columns):
            return np.array([np.broadcast_to(x, shape)[where] for x in (number, *columns)], float)

        volume = np.prod([along(axis, width) for axis, width in enumerate(widths)], axis=0)
        inflow = source * volume
        links = []  # node, node and conductance
        ties = [rows(free, 0, shift * volume)]  # node, value and conductance
        for side, face in enumerate(faces):
            axis, upper = divmod(side, 2)
            beyond = functools.partial(np.roll, shift=1 - 2 * upper, axis=last - axis)
            own, width = by_axis[axis], along(axis, widths[axis])
            area, half_cell = volume / width, 2 * own / width
            kind, numbers = condition(face)
            numbers = [np.expand_dims(x, last - axis) if np.ndim(x) else x for x in numbers]
            index = np.arange(shape[last - axis])
            outer = free & along(axis, index == index[-upper]) & (kind != "periodic")
            inner = free & ~outer
            with np.errstate(divide="ignore", invalid="ignore"):
                reach = area / along(axis, np.roll(gaps[axis], 1 - upper))
                near, far = (width, beyond(width)) if cells else (1, 1)
                mean = (near + far) / (near / own + far / beyond(own))
                joined = inner & np.isnan(beyond(held)) & (own > 0) & (beyond(own) > 0)
                links.append(rows(joined, beyond(number), reach * mean))
                ties.append(rows(inner & ~np.isnan(beyond(held)), beyond(held), own * reach))
                if kind == "fixed":
                    ties.append(rows(outer, numbers[0], area * half_cell))
                elif kind == "robin":
                    share = half_cell / (half_cell + numbers[0]) if cells else 1
                    ties.append(rows(outer, numbers[1], area * numbers[0] * share))
                else:
                    inflow += outer * area * numbers[0] * (own if kind == "neumann" else 1)
        self.inflow, self.volumes = inflow[free], volume[free]
        self.links, self.ties = np.hstack(links), np.hstack(ties)
        self.ties = self.ties[:, self.ties[2] > 0]

    def links_matrix(self):
        n = len(self.inflow)
        return scipy.sparse.csr_array((self.links[2], tuple(self.links[:2].astype(int))), (n, n))

    def floating_regions(self):
        """The free nodes of each region that has no tie."""
        count, labels = connected_components(self.links_matrix())
        tied = set(labels[self.ties[0].astype(int)])
        return [np.flatnonzero(labels == label) for label in range(count) if label not in tied]

    def ground_floating_regions(self):
        """Takes each one's mean from its source, and ties one of its nodes to 0."""
        regions = self.floating_regions()
        for nodes in regions:
            self.inflow[nodes] -= (
                self.volumes[nodes] * self.inflow[nodes].sum() / self.volumes[nodes].sum()
            )
            self.ties = np.column_stack([self.ties, (nodes[0], 0, max(self.links[2], default=1))])
        return regions

    def whole(self, u, regions):
        for nodes in regions:
            u[nodes] -= np.average(u[nodes], weights=self.volumes[nodes])
        whole = self.held.copy()
        whole[self.free] = u
        return whole

    def solve_by_scipy(self):
        regions, links = self.ground_floating_regions(), self.links_matrix()
        diagonal = links.sum(axis=1) + np.bincount(
            self.ties[0].astype(int), self.ties[2], len(self.inflow)
        )
        b = self.residual(np.zeros(len(self.inflow))).astype(float)
        return self.whole(spsolve((scipy.sparse.diags_array(diagonal) - links).tocsc(), b), regions)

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
        regions = self.ground_floating_regions()
        steps = self.eliminate()
        u = np.full(len(steps), self.ties[1, 0], np.longdouble)
        for _ in range(2):
            change = self.residual(u)
            for node, (later, weights, _) in enumerate(steps):
                change[later] += weights * change[node]
            for node, (later, weights, pivot) in reversed(list(enumerate(steps))):
                change[node] = change[node] / pivot + weights @ change[later]
            u += change
        return self.whole(u, regions)
