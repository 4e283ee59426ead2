#!/usr/bin/env python3
"""Writes the arrays of the two Poisson examples. Copy it, and change the shapes to your own.

Arrays are indexed [y, x]. docs/poisson.md has the commands that solve them.
"""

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


if __name__ == "__main__":
    electrodes()
    cooled_plate()
