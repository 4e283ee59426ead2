"""PyTorch's gradients of a solution, by one adjoint solve."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

Backward = Callable[[Any, Any], Sequence[Any]]


def wanted(*values: Any) -> bool:
    asks = any(getattr(value, "requires_grad", False) for value in values)
    return asks and bool(sys.modules["torch"].is_grad_enabled())


def detached(value: Any) -> Any:
    return value.detach() if getattr(value, "requires_grad", False) else value


@functools.cache
def _function() -> Any:
    import torch

    class Solution(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, solution: list[Any], backward: Backward, *inputs: Any) -> Any:
            context.backward_of_solve = backward
            context.save_for_backward(solution[0], *inputs)
            return solution[0]

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
            solution, *inputs = context.saved_tensors
            found = context.backward_of_solve(solution.detach(), gradient)
            return (
                None,
                None,
                *(
                    None if given is None else _shaped_like(given, by_given)
                    for given, by_given in zip(inputs, found, strict=True)
                ),
            )

    return Solution


def _shaped_like(given: Any, gradient: Any) -> Any:
    gradient = gradient if given.is_complex() or not gradient.is_complex() else gradient.real
    gradient = gradient.to(given.device, given.dtype)
    if _is_sparse(given):
        return gradient
    return gradient.reshape(given.shape) if given.ndim else gradient.sum()


def attach(solution: Any, inputs: Sequence[Any], backward: Backward) -> Any:
    """Gives the solution as a tensor that depends on those inputs which require a gradient.
    `backward` takes it and the loss's derivative by it, and gives that by each input."""
    tracked = [value if wanted(value) else None for value in inputs]
    device = next(value.device for value in tracked if value is not None)
    tensor = sys.modules["torch"].as_tensor(solution, device=getattr(solution, "device", device))
    return _function().apply([tensor], backward, *tracked)


def adjoint_of(matrix: Any) -> Any:
    """A copy of the conjugate transpose, for an array or a sparse matrix of any library."""
    if not hasattr(matrix, "layout"):
        return matrix.conj().T.copy()
    return (
        (matrix.detach().to_sparse_coo() if _is_sparse(matrix) else matrix.detach())
        .t()
        .conj_physical()
        .clone()
    )


def _is_sparse(tensor: Any) -> bool:
    return bool(tensor.layout != sys.modules["torch"].strided)


def by_matrix(matrix: Any, x: Any, by_rhs: Any) -> Any:
    """-by_rhs x^H, at the entries that the matrix stores."""
    torch = sys.modules["torch"]
    left, right = (part.to(matrix.device).reshape(len(x), -1) for part in (-by_rhs, x.conj()))
    if not _is_sparse(matrix):
        return left @ right.T
    places = matrix.detach().to_sparse_coo().coalesce().indices()
    values = (left[places[0]] * right[places[1]]).sum(1)
    values = values if matrix.is_complex() else values.real
    entries = torch.sparse_coo_tensor(places, values, matrix.shape, check_invariants=False)
    return entries.coalesce().to_sparse(layout=matrix.layout)
