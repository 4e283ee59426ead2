"""Made-up recordings of the kinds that people take, in f32. Frequencies are in cycles a sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def recordings(n: int, xp: Any = np) -> Iterator[tuple[str, Any, int]]:
    """Each with its name, and the number of peaks to ask for. `xp` is numpy or CuPy."""
    rng, noise, t = np.random.default_rng(n), xp.random.default_rng(0).standard_normal, xp.arange(n)

    def tones(frequencies: Any, sizes: Any, wave: Any = np.cos) -> Any:
        pairs = zip(frequencies, sizes, strict=True)
        return sum(size * wave(2 * np.pi * f * t + rng.uniform(0, 6)) for f, size in pairs)

    def noisy(signal: Any, deviation: float) -> Any:
        if np.iscomplexobj(signal):
            return (signal + deviation * noise(2 * n).view(complex)).astype("c8")
        return (signal + deviation * noise(n)).astype("f4")

    def carrier(phase: Any) -> Any:
        return np.exp(1j * phase)

    orders, sides = np.arange(1, 40, 2), np.arange(-3, 4)
    yield "mains hum with 20 harmonics", noisy(tones(orders * 50.02 / 8000, 1 / orders), 0.01), 10
    mesh = np.concatenate([order * 0.0713 + sides * 0.0023 for order in (1, 2, 3)])
    sizes = np.concatenate([size * 0.5 ** abs(sides) for size in (1, 0.6, 0.3)])
    yield "a gearbox with sidebands", noisy(tones(mesh, sizes), 0.05), 12
    yield (
        "a tone that drifts by 10 bins",
        noisy(np.cos(2 * np.pi * (0.1 + 5 * t / n**2) * t), 0.1),
        1,
    )
    yield "a tone that drifts by 1%", noisy(np.cos(2 * np.pi * (0.1 + 5e-4 * t / n) * t), 0.1), 1
    band = tones(rng.uniform(-0.4, 0.4, 8), np.logspace(0, -2, 8), carrier)
    yield "8 radio carriers over 40 dB", noisy(band, 2e-3), 8
    yield "3 tones at twice the noise", noisy(tones([0.01, 0.13, 0.31], [1] * 3), 0.5), 3
    wander = 5 + np.sin(7 * t / n) + t / n
    yield "2 tones on a wandering level", noisy(tones([0.02, 0.2], [0.1] * 2) + wander, 0.01), 2
    yield (
        "a plucked string",
        noisy(tones(0.011 * np.arange(1, 7), [1] * 6) * np.exp(-2 * t / n), 0.01),
        6,
    )
    yield "10 tones at a third of the noise", noisy(tones(rng.uniform(0, 0.5, 10), [1] * 10), 3), 10
