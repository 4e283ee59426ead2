#!/usr/bin/env python3
"""Times Poisson solves of images on the GPU, as whole Python calls. Needs PyTorch.

    images.py [SCAN.npy...]

Each scan has 1 in its pores. With TauFactor installed, its time and result stand beside ours.
"""

import contextlib
import functools
import importlib.util
import io
import sys
import time
from collections.abc import Callable
from typing import Any

import anyrank
import numpy as np
import torch


def noise(side: int, deviation: float) -> Any:
    """Normal noise under a Gaussian filter, with a deviation of 1."""
    field = torch.randn(
        (side,) * 3, device="cuda", generator=torch.Generator("cuda").manual_seed(0)
    )
    weights = torch.exp(-2 * (torch.pi * deviation * torch.fft.fftfreq(side, device="cuda")) ** 2)
    spectrum = torch.fft.rfftn(field)
    spectrum *= weights[:, None, None] * weights[:, None] * weights[: side // 2 + 1]
    field = torch.fft.irfftn(spectrum, field.shape)
    return field / field.std()


def timed(call: Callable[[], Any], repeats: int = 2) -> tuple[float, Any]:
    """The last of its runs."""
    for _ in range(repeats):
        result, start = None, time.perf_counter()
        result = call()
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def solve(name: str, coefficient: Any, **options: Any) -> tuple[float, Any]:
    torch.cuda.empty_cache()
    seconds, result = timed(functools.partial(anyrank.poisson, coefficient=coefficient, **options))
    print(f"{name:44} {1e3 * seconds:8.1f} ms {result.iterations:3} iterations by {result.method}")
    return seconds, result


def tortuosity(name: str, image: Any, with_peer: bool = True) -> None:
    seconds, result = solve(name, image, effective="z")
    print(f"    tortuosity {result.tortuosity['z']:.5f}, with {result.share:.0%} open")
    if not with_peer or not importlib.util.find_spec("taufactor"):
        return
    import taufactor

    def peer(on_host: Any = image.cpu().numpy()) -> Any:  # noqa: B008
        with contextlib.redirect_stdout(io.StringIO()):
            return taufactor.Solver(on_host).solve(verbose=False)

    theirs, found = timed(peer, 1 if image.numel() > 1e8 else 2)
    print(
        f"    TauFactor {np.ravel(found)[0]:.5f} in {1e3 * theirs:.0f} ms: {theirs / seconds:.1f}x"
    )


def main() -> None:
    for path in sys.argv[1:]:
        tortuosity(path, torch.from_numpy(np.load(path)).cuda())
    for side, threshold in (256, 0.13), (512, 0.52), (512, 0.13), (1000, 0.25):
        tortuosity(f"pores, {side}^3", (noise(side, 3) > threshold).to(torch.uint8), side < 1000)

    field = noise(384, 3).double()
    solve("a log-normal field, 384^3", torch.exp(2 * field), left=1)
    solve("two phases of contrast 1e6, 384^3", torch.where(field > 0, 1, 1e-6).double(), left=1)
    smooth = torch.exp(noise(256, 16).double() / 2)
    solve("a smooth field, 256^3", smooth, rhs=1)
    solve("the same, with a tenth of it along z", smooth, rhs=1, coefficient_z=smooth / 10)
    solve("the same, in f32", smooth.float(), rhs=1, precision="f32")
    solve("the tensor of pores, 256^3", (noise(256, 3) > 0.13).to(torch.uint8), effective="tensor")


if __name__ == "__main__":
    main()
