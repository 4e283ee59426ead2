#!/usr/bin/env python3
"""Writes the made-up inputs of the manual. Copy it, and change the shapes to your own.

Grids are indexed [y, x]. inputs/README.md says which page uses each file.
"""

import gzip
import wave
from pathlib import Path

import h5py
import numpy as np

HERE = Path(__file__).parent


def save(name: str, **arrays: object) -> None:
    with h5py.File(HERE / name, "w") as file:
        for key, array in arrays.items():
            file.create_dataset(key, data=array, compression="gzip", track_times=False)


def electrodes() -> None:
    """Plates at +5 V and -5 V with a glass rod between them, in a grounded 40 x 30 mm box."""
    y, x = np.mgrid[:301, :401] / 10
    volts = np.full(x.shape, np.nan)
    volts[(y == 21) & (abs(x - 20) <= 10)] = 5
    volts[(y == 9) & (abs(x - 20) <= 10)] = -5
    relative = np.where(np.hypot(x - 22, y - 15) <= 4, 7.0, 1.0)
    save("electrodes.h5", volts=volts, permittivity=8.8541878e-12 * relative)


def cooled_plate() -> None:
    """A 100 x 60 mm steel plate with a heated patch, and a copper strip to its right edge."""
    y, x = np.mgrid[:241, :401] / 4
    heating = np.where((abs(x - 25) <= 5) & (abs(y - 30) <= 5), 2e7, 0.0)  # W/m^3
    conductivity = np.where((x >= 35) & (abs(y - 30) <= 3), 400.0, 45.0)  # W/(m K)
    save("cooled_plate.h5", heating=heating, conductivity=conductivity)


def traces() -> None:
    """Three copper traces on a circuit board, 0.2 mm above its ground plane, in steps of 10 um."""
    y, x = np.mgrid[:151, :301]
    labels = np.zeros(x.shape, np.uint8)
    for label, (left, right) in enumerate([(80, 110), (125, 155), (195, 225)], 1):
        labels[20:24, left : right + 1] = label
    save("traces.h5", labels=labels, permittivity=8.8541878e-12 * np.where(y <= 20, 4.4, 1.0))


def customers() -> None:
    """A shop's export of 900 customers of four kinds, with a few gaps."""
    random = np.random.default_rng(0)
    # Age, orders a year, the mean basket, and the per cent of orders returned.
    means = np.array([[26, 22, 28, 24], [41, 30, 85, 6], [52, 4, 190, 9], [63, 7, 42, 4]])
    spreads = np.array([[3.5, 4, 7, 4], [5, 4, 14, 2], [6, 1.5, 24, 3], [5, 2.5, 10, 1.5]])
    kinds = random.choice(4, 900, p=[0.25, 0.3, 0.1, 0.35])
    lines = ["customer,region,age,orders,basket,returned"]
    for number, row in enumerate(np.abs(random.normal(means[kinds], spreads[kinds])), 1):
        age = "" if random.random() < 0.02 else f"{row[0]:.0f}"
        region = random.choice(["north", "south", "east", "west"])
        lines.append(f"{number:05},{region},{age},{row[1]:.0f},{row[2]:.2f},{row[3]:.1f}")
    (HERE / "customers.csv").write_text("\n".join(lines) + "\n")


def power_grid() -> None:
    """A chip's 40 x 40 mesh of supply wires, fed at its corners: conductances in S, loads in A."""
    nodes = np.arange(1600).reshape(40, 40)
    wires = [
        *((a, b, 20) for a, b in zip(nodes[:, 1:].flat, nodes[:, :-1].flat, strict=True)),
        *((a, b, 8) for a, b in zip(nodes[1:].flat, nodes[:-1].flat, strict=True)),
    ]
    diagonal = np.zeros(nodes.size, int)
    diagonal[nodes[::39, ::39]] = 100
    for a, b, conductance in wires:
        diagonal[[a, b]] += conductance
    entries = [(a, a, value) for a, value in enumerate(diagonal)]
    entries += [(a, b, -conductance) for a, b, conductance in wires]
    text = f"%%MatrixMarket matrix coordinate real symmetric\n1600 1600 {len(entries)}\n"
    text += "".join(f"{a + 1} {b + 1} {value}\n" for a, b, value in sorted(entries))
    (HERE / "power_grid.mtx.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    loads = np.full(nodes.shape, 0.0002)
    loads[26:30, 10:14] = 0.03
    np.savetxt(HERE / "loads.csv", loads.ravel(), "%g", header="amperes", comments="")


def pump() -> None:
    """Ten seconds of a pump's vibration at its bearing, its motor and its outlet: the shaft, the vanes,
    mains hum, and a late, rising whine."""
    t, rng = np.arange(20000) / 2000, np.random.default_rng(0)
    sizes = {  # by frequency, and then by sensor
        24.63: (0.3, 0.1, 0.04),
        49.26: (0.05, 0.02, 0.01),
        100.0: (0.02, 0.25, 0.005),
        172.41: (0.12, 0.01, 0.3),
        344.82: (0.03, 0.005, 0.1),
    }
    signal = sum(
        np.outer(size, np.cos(2 * np.pi * hertz * t + hertz)) for hertz, size in sizes.items()
    )
    signal += np.outer((0.04, 0.004, 0), (t > 4) * np.cos(2 * np.pi * (450 * t + 15 * t**2)))
    signal += rng.normal(0, 0.02, (3, len(t)))
    with wave.open(str(HERE / "pump.wav"), "wb") as file:
        file.setparams((3, 2, 2000, len(t), "NONE", ""))
        file.writeframes(np.round(signal.T * 32768).astype("<i2").tobytes())


if __name__ == "__main__":
    for example in (electrodes, cooled_plate, traces, customers, power_grid, pump):
        example()
