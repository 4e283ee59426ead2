#!/usr/bin/env python3
"""Times `sfft` and `norm` as whole Python calls on GPU arrays, and checks them.

Needs CuPy and PyTorch. The peer is PyTorch's real transform and top-k, unless a row names another.
"""

import functools
import math
from typing import Any

import anyrank
import cupy
import cupyx.scipy.signal
import torch
from python_calls import HEADING, milliseconds, print_row
from recordings import recordings

TONES = 10


def tones(samples: int, deviation: float = 0.1) -> Any:
    generator = torch.Generator("cuda").manual_seed(samples)
    time = torch.arange(samples, dtype=torch.float64, device="cuda")
    signal = deviation * torch.randn(samples, device="cuda", generator=generator)
    for number in range(TONES):
        signal += torch.cos((0.1 + 0.29 * number + 1e-3 * math.sqrt(number)) * time).float()
    return signal


def time_lines(work: str, signal: Any, rows: Any, **options: Any) -> None:
    """`rows` has one for each transform."""
    ours = functools.partial(anyrank.sfft, signal, TONES, **options)

    def peer() -> Any:
        return torch.fft.rfft(rows).abs().topk(TONES)

    found, repeats = ours(), 31 if signal.numel() < 1e7 else 7
    if options.get("peaks"):
        right = abs(found.amplitudes.mean().item() - 1) < 0.02
    else:
        right = torch.allclose(found.values.abs().float(), peer()[0], rtol=1e-4)
    print_row(work, milliseconds(lambda: ours().bins, repeats), milliseconds(peer, repeats), right)


def time_spectrogram(signal: Any, frame: int) -> None:
    options: dict[str, Any] = {
        "frame": frame,
        "hop": frame // 2,
        "window": "hann",
        "remove_mean": True,
    }
    ours = functools.partial(anyrank.sfft, signal, spectrogram=True, **options)
    peer = functools.partial(
        cupyx.scipy.signal.spectrogram, cupy.asarray(signal), 1, "hann", frame, frame // 2
    )
    right = bool(cupy.allclose(cupy.asarray(ours().spectrogram).T, peer()[2], 1e-3, 1e-3))
    times = milliseconds(lambda: ours().spectrogram, 5), milliseconds(peer, 5)
    print_row(f"a spectrogram in frames of {frame}, against CuPy's", *times, right)


def time_recordings(samples: int) -> None:
    for name, signal, count in recordings(samples, cupy):
        call = functools.partial(
            anyrank.sfft, torch.asarray(signal, device="cuda"), count, peaks=True
        )
        dense = functools.partial(call, method="dense")
        right = call().digest == dense().digest
        print_row(
            f"{name}: {call().method}, against dense",
            milliseconds(call, 7),
            milliseconds(dense, 7),
            right,
        )


def time_norm(work: str, matrix: Any) -> None:
    peer = functools.partial(torch.linalg.matrix_norm, matrix, math.inf)
    right = math.isclose(anyrank.norm(matrix).inf, peer().item(), rel_tol=1e-2)
    times = (
        milliseconds(lambda: anyrank.norm(matrix).inf, 31),
        milliseconds(lambda: peer().item(), 31),
    )
    print_row(f"four norms, {work}, against the infinity norm", *times, right)


def main() -> None:
    print(HEADING)
    for samples, deviation in (
        (1 << 12, 0.1),
        (1 << 16, 0.1),
        (1 << 22, 0.1),
        (1 << 27, 0.1),
        (1 << 27, 3),
        (10**8, 3),
    ):
        signal = tones(samples, deviation)
        time_lines(f"peaks of {samples} samples, noise {deviation}", signal, signal, peaks=True)
    signal = tones(10**8)
    for frame in 32, 256, 1000, 4000, 100_000:
        time_lines(f"1e8 samples in frames of {frame}", signal, signal.view(-1, frame), frame=frame)
    for frame in 256, 4000:
        time_lines(
            f"the peaks of frames of {frame}",
            signal,
            signal.view(-1, frame),
            frame=frame,
            peaks=True,
        )
        time_spectrogram(signal, frame)
    rows = signal[: 1 << 26].view(64, -1)
    time_lines("64 channels of 2^20", rows.T, rows, channels="all", peaks=True)
    time_lines("the same, interleaved", rows.T.contiguous(), rows, channels="all", peaks=True)
    square = torch.rand(16384, 16384, device="cuda")
    for work, matrix in {
        "f32": square,
        "f16": square.half(),
        "bf16": square.bfloat16(),
        "transposed": square.T,
        "a slice": square[:, 100:9000],
    }.items():
        time_norm(work, matrix)
    time_recordings(1 << 27)


if __name__ == "__main__":
    main()
