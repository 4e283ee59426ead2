"""Finite-element matrices from scikit-fem, each for a mesh with so many cells a side."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem as fem
from skfem.helpers import curl, dd, ddot, div, dot
from skfem.models import elasticity, laplace, mass, vector_laplace


def mesh_of(kind: Any, cells: int) -> Any:
    """The inner nodes are moved a little, so that no entry cancels."""
    mesh = kind.init_tensor(*[np.linspace(0, 1, cells + 1)] * kind.elem.refdom.dim())
    shifts = np.random.default_rng(0).uniform(-0.15, 0.15, mesh.p.shape) / cells
    shifts[:, mesh.boundary_nodes()] = 0
    return kind(mesh.p + shifts, mesh.t)


def without(matrix: Any, held: Any) -> Any:
    free = np.setdiff1d(np.arange(matrix.shape[0]), held)
    return sp.csr_array(matrix)[free][:, free].sorted_indices()


def left_side(basis: Any) -> Any:
    return basis.get_dofs(lambda x: x[0] == 0).all()


def diffusion(cells: int) -> Any:
    basis = fem.Basis(mesh_of(fem.MeshTet, cells), fem.ElementTetP1())
    return without(laplace.assemble(basis), left_side(basis))


def elastic(mesh: Any, element: Any, ratio: float) -> Any:
    basis = fem.Basis(mesh, fem.ElementVector(element))
    form = elasticity.linear_elasticity(*elasticity.lame_parameters(1, ratio))
    return without(form.assemble(basis), left_side(basis))


def plate(cells: int) -> Any:
    basis = fem.Basis(mesh_of(fem.MeshTri, cells), fem.ElementTriMorley())
    bending = fem.BilinearForm(lambda u, v, _: ddot(dd(u), dd(v)))
    return without(bending.assemble(basis), left_side(basis))


def stokes(cells: int) -> Any:
    """Taylor and Hood's elements, in a channel with an open end."""
    velocity = fem.Basis(mesh_of(fem.MeshTri, cells), fem.ElementVector(fem.ElementTriP2()))
    pressure = velocity.with_element(fem.ElementTriP1())
    b = fem.BilinearForm(lambda u, q, _: -div(u) * q).assemble(velocity, pressure)
    matrix = sp.bmat([[vector_laplace.assemble(velocity), b.T], [b, None]])
    walls = velocity.mesh.facets_satisfying(lambda x: x[0] < 1, boundaries_only=True)
    return without(matrix, velocity.get_dofs(walls).all())


def helmholtz(cells: int) -> Any:
    """Twelve nodes a wavelength, with absorbing sides."""
    basis, k = fem.Basis(mesh_of(fem.MeshTri, cells), fem.ElementTriP1()), np.pi * cells / 6
    absorbed = mass.assemble(basis.boundary())
    return without(laplace.assemble(basis) - k**2 * mass.assemble(basis) - 1j * k * absorbed, [])


def curl_curl(cells: int) -> Any:
    basis = fem.Basis(mesh_of(fem.MeshTet, cells), fem.ElementTetN0())
    form = fem.BilinearForm(lambda u, v, _: dot(curl(u), curl(v)) + dot(u, v))
    return without(form.assemble(basis), basis.get_dofs().all())


# Each with a small and a large number of cells.
PROBLEMS: dict[str, tuple[Callable[[int], Any], int, int]] = {
    "diffusion, 3-D": (diffusion, 28, 56),
    "elasticity, 2-D": (
        lambda n: elastic(mesh_of(fem.MeshTri, n), fem.ElementTriP1(), 0.3),
        120,
        360,
    ),
    "elasticity, 3-D": (
        lambda n: elastic(mesh_of(fem.MeshTet, n), fem.ElementTetP1(), 0.3),
        16,
        32,
    ),
    "rubber": (lambda n: elastic(mesh_of(fem.MeshTri, n), fem.ElementTriP2(), 0.4999), 60, 150),
    "plate": (plate, 80, 220),
    "Stokes": (stokes, 56, 140),
    "Helmholtz": (helmholtz, 160, 450),
    "curl-curl": (curl_curl, 14, 26),
}
