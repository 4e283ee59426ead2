"""Tables with named columns: the frames of pandas and Polars, and Arrow's tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Table:
    """An array, and the names of its columns if it has any."""

    values: Any
    names: list[str] | None


def labels_of(value: Any) -> list[Any] | None:
    """None for anything but a table."""
    if hasattr(value, "column_names") and hasattr(value, "column"):
        return list(value.column_names)
    return list(value.columns) if hasattr(value, "columns") and hasattr(value, "dtypes") else None


def names_of(value: Any) -> list[str] | None:
    labels = labels_of(value)
    return labels if labels and all(isinstance(label, str) for label in labels) else None


def column_of(table: Any, number: int) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[:, number]
    return np.asarray(table.column(number) if hasattr(table, "column") else table[:, number])


def _stacked(table: Any, numbers: list[int]) -> Any:
    kinds = [column_of(table, number).dtype for number in numbers]
    if times := [number for number, kind in zip(numbers, kinds, strict=True) if kind.kind in "mM"]:
        raise ValueError(f"its column {(labels_of(table) or [])[times[0]]!r} holds times")
    narrow = all(str(kind).lower() in ("float32", "float16") for kind in kinds)
    wide = "complex128" if any(kind.kind == "c" for kind in kinds) else "float64"
    dtype = "float32" if narrow else wide
    if hasattr(table, "iloc"):
        picked = table if len(numbers) == table.shape[1] else table.iloc[:, numbers]
        return picked.to_numpy(dtype, na_value=np.nan)
    return np.stack([column_of(table, n) for n in numbers], axis=1, dtype=dtype, casting="unsafe")


def as_table(
    table: Any, name: str, without: tuple[Any, ...] = (), only_numbers: bool = False
) -> Table:
    """`only_numbers` passes over the other columns, where a model is to pick from the rest."""
    labels = labels_of(table) or []
    numbers = [
        number
        for number, label in enumerate(labels)
        if label not in without
        and not (only_numbers and column_of(table, number).dtype.kind not in "biuf")
    ]
    try:
        return Table(_stacked(table, numbers), names_of(table) and [labels[n] for n in numbers])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
