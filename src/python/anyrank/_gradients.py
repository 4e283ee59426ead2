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
    gradient = gradient.to(given.device, given.dtype)
    if given.is_sparse or given.is_sparse_csr:
        return gradient
    return gradient.reshape(given.shape) if given.ndim else gradient.sum()


def attach(solution: Any, inputs: Sequence[Any], backward: Backward) -> Any:
    """Gives the solution as a tensor that depends on those inputs which require a gradient.
    `backward` takes it and the loss's derivative by it, and gives that by each input."""
    tracked = [value if wanted(value) else None for value in inputs]
    device = next(value.device for value in tracked if value is not None)
    tensor = sys.modules["torch"].as_tensor(solution, device=getattr(solution, "device", device))
    return _function().apply([tensor], backward, *tracked)
