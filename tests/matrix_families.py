"""Seeded sparse matrices of the kinds that users bring. Each has about `n` rows."""

import numpy as np
import scipy.ndimage
import scipy.sparse as sp
import scipy.spatial


def assembled(blocks, unknowns):
    """Adds up elements' matrices."""
    rows, columns = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
    return sp.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())))


def triangles(n, rng):
    """A jittered mesh of the unit square: its points, triangles, areas and basis gradients."""
    side = round(n**0.5)
    points = np.indices((side, side)).reshape(2, -1).T.astype(float)
    inner = (points > 0) & (points < side - 1)
    points = (points + inner * rng.uniform(-0.35, 0.35, points.shape)) / (side - 1)
    corners = scipy.spatial.Delaunay(points).simplices
    frames = np.concatenate([np.ones((len(corners), 3, 1)), points[corners]], axis=2)
    return points, corners, abs(np.linalg.det(frames)) / 2, np.linalg.inv(frames)[:, 1:]


def diffusion(n, rng, tensor):
    points, corners, areas, gradients = triangles(n, rng)
    blocks = np.einsum("e,eai,ab,ebj->eij", areas, gradients, tensor, gradients, optimize=True)
    free = points[:, 0] > 0
    return assembled(blocks, corners)[free][:, free]


def mesh(n, rng):
    return diffusion(n, rng, np.eye(2))


def rotated_anisotropy(n, rng):
    along = np.array([np.cos(0.5), np.sin(0.5)])
    return diffusion(n, rng, np.outer(along, along) + 0.01 * np.eye(2))


def elasticity(n, rng):
    """Plane strain with the left side held. A node has two unknowns."""
    points, corners, areas, gradients = triangles(n // 2, rng)
    strains = np.zeros((len(corners), 3, 6))
    strains[:, 0, 0::2] = strains[:, 2, 1::2] = gradients[:, 0]
    strains[:, 1, 1::2] = strains[:, 2, 0::2] = gradients[:, 1]
    hooke = np.array([[3.5, 1.5, 0], [1.5, 3.5, 0], [0, 0, 1]])
    blocks = np.einsum("e,eai,ab,ebj->eij", areas, strains, hooke, strains, optimize=True)
    free = np.repeat(points[:, 0] > 0, 2)
    return assembled(blocks, (2 * corners[:, :, None] + [0, 1]).reshape(-1, 6))[free][:, free]


def graph_laplacian(tails, heads, weights, order):
    links = sp.csr_array((weights, (tails, heads)), (order, order))
    links = links + links.T
    return (sp.diags_array(links.sum(axis=1)) - links).tocsr()


def grid_laplacian(conductivity):
    """With closed faces, so that it is singular."""
    a, nodes = conductivity.ravel(), np.arange(conductivity.size).reshape(conductivity.shape)
    tails, heads = (
        np.concatenate([np.delete(nodes, end, axis).ravel() for axis in range(nodes.ndim)])
        for end in (-1, 0)
    )
    return graph_laplacian(tails, heads, 2 / (1 / a[tails] + 1 / a[heads]), a.size)


def jumps(n, rng, axes=2):
    """Two phases whose conductivities differ a million times. One face is held."""
    noise = scipy.ndimage.gaussian_filter(rng.normal(size=[round(n ** (1 / axes))] * axes), 3)
    conductivity, held = np.where(noise > 0, 1, 1e-6), np.zeros(noise.shape)
    held[0] = conductivity[0]
    return (grid_laplacian(conductivity) + sp.diags_array(held.ravel())).tocsr()


def convection(n, rng):
    """A vortex, by upwind differences, at cell Peclet numbers of up to about 10."""
    side = round(n**0.5)
    y, x = np.indices((side, side)).reshape(2, -1) / side - rng.uniform(0.4, 0.6, (2, 1))
    back, one = sp.eye_array(side) - sp.eye_array(side, k=-1), sp.eye_array(side)
    matrix = 0
    for speed, difference in ((20 * y, sp.kron(one, back)), (-20 * x, sp.kron(back, one))):
        matrix += sp.diags_array(1 + np.maximum(speed, 0)) @ difference
        matrix += sp.diags_array(1 + np.maximum(-speed, 0)) @ difference.T
    return matrix.tocsr()


def saddle_point(n, rng):
    """A mesh's problem under constraints that each tie four unknowns together."""
    stiffness = mesh(n * 4 // 5, rng)
    order = stiffness.shape[0] // 4 * 4
    ties = sp.csr_array(
        (rng.uniform(1, 2, order), (np.arange(order) // 4, np.arange(order))),
        (order // 4, stiffness.shape[0]),
    )
    return sp.block_array([[stiffness, ties.T], [ties, None]], format="csr")


def helmholtz(n, rng):
    """Symmetric with a positive diagonal, but indefinite."""
    stiffness = mesh(n, rng)
    return (stiffness - 150 / n * sp.eye_array(stiffness.shape[0])).tocsr()


def hubs(n, rng):
    """A graph whose degrees follow a power law, with one node grounded."""
    tails = np.repeat(np.arange(1, n), 3)
    heads = (tails * rng.random(len(tails)) ** 4).astype(int)
    ground = sp.csr_array(([1.0], ([n // 2], [n // 2])), (n, n))
    return graph_laplacian(tails, heads, rng.uniform(0.5, 2, len(tails)), n) + ground


FAMILIES = {
    family.__name__: family
    for family in (
        mesh,
        rotated_anisotropy,
        elasticity,
        jumps,
        convection,
        saddle_point,
        helmholtz,
        hubs,
    )
}


def difference(n):
    return sp.eye_array(n, n + 1, k=1) - sp.eye_array(n, n + 1)


def curl_curl(cells, mass):
    """On the inner edges of a square of cells. Without the mass, every gradient is a null vector."""
    across, same = difference(cells).tocsr()[:, 1:-1], sp.eye_array(cells)
    curl = sp.hstack([-sp.kron(across, same), sp.kron(same, across)])
    return (curl.T @ curl + mass * sp.eye_array(curl.shape[1])).tocsr()


def grad_div(cells, mass):
    """On all faces of a square of cells."""
    across, same = difference(cells), sp.eye_array(cells)
    divergence = sp.hstack([sp.kron(same, across), sp.kron(across, same)])
    return (divergence.T @ divergence + mass * sp.eye_array(divergence.shape[1])).tocsr()


def weak_link(side, conductance):
    """A grid whose nodes are each joined to a hub and to a source of 1 V. The last two nodes hang
    from node 0 by the weak link. Gives the matrix and its right side."""
    nodes = side * side
    grid = sp.triu(grid_laplacian(np.ones((side, side))), 1).tocoo()
    tails = np.r_[grid.row, np.arange(nodes), 0, nodes + 1]
    heads = np.r_[grid.col, np.full(nodes, nodes), nodes + 1, nodes + 2]
    weights = np.r_[np.ones(len(tails) - 2), conductance, 1]
    source = np.r_[np.ones(nodes), 0, 0, 0]
    return (
        graph_laplacian(tails, heads, weights, nodes + 3) + sp.diags_array(source)
    ).tocsr(), source


def lattice(side, block, stiffness):
    """Unit springs along the rows, the columns and one diagonal, clamped at the left and pulled at
    the right. Those within the slice `block` of both axes are stiff."""
    nodes = np.arange(side * side).reshape(side, side)
    stiff = np.zeros((side, side), bool)
    stiff[block, block] = True
    blocks, ends = [], []
    for dy, dx in (0, 1), (1, 0), (1, 1):
        tails, heads = nodes[: side - dy, : side - dx].ravel(), nodes[dy:, dx:].ravel()
        along = np.array([dx, dy, -dx, -dy])
        springs = np.where(stiff.flat[tails] & stiff.flat[heads], stiffness, 1.0)
        blocks.append(springs[:, None, None] * np.outer(along, along) / (dx + dy))
        ends.append(np.c_[2 * tails, 2 * tails + 1, 2 * heads, 2 * heads + 1])
    free = np.repeat(nodes.ravel() % side > 0, 2)
    load = np.repeat(nodes.ravel() % side == side - 1, 2) * 1.0
    return assembled(np.concatenate(blocks), np.concatenate(ends))[free][:, free], load[free]


def with_singular_values(values, rng, symmetric=False):
    left, right = (np.linalg.qr(rng.normal(size=(len(values),) * 2))[0] for _ in range(2))
    matrix = left * values @ (left if symmetric else right).T
    return (matrix + matrix.T) / 2 if symmetric else matrix
