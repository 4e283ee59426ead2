"""One input file, and the libraries that read it."""

import importlib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BATCH_BYTES, CHUNK_BYTES = 32 << 20, 1 << 20


def need(module: str, package: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        sys.exit(
            f"anyrank-import: error: this needs {package}, which is in the extra anyrank[{extra}]; run: pip install {package}"
        )


np, h5py = need("numpy", "numpy", "import"), need("h5py", "h5py", "import")


def print_notice(level: str, text: str) -> None:
    print(f"anyrank-import: {level}: {text}", file=sys.stderr)


@dataclass
class Source:
    path: Path
    name: str | None  # of a variable or a sheet
    columns: str | None
    stacked: bool
    names: list[str] | None = None  # of the columns, once the first batch has been read
    voxel_size: Sequence[float] | None = None  # from x on
    id_column: str | None = None
    ids: Any = None  # of the last batch
    listener: Callable[[str, str], None] = print_notice

    def tell(self, level: str, text: str) -> None:
        self.listener(level, f"{self.path}: {text}")

    def choose(self, choices: Sequence[str], noun: str) -> str:
        if self.name in choices or (self.name is None and len(choices) == 1):
            return self.name or choices[0]
        raise ValueError(
            f"name one of its {noun}s, as FILE:NAME: {', '.join(choices) or 'it has none'}"
        )

    def pick(self, names: Sequence[str]) -> list[int]:
        """As the command's --columns: names, numbers from 1, and ranges of them."""
        picked: list[int] = []
        for item in (self.columns or "1-").split(","):
            ends = re.fullmatch(r"(\d+)(-(\d*))?", item := item.strip())
            first, last = (
                (int(ends[1]), int(ends[3] or (len(names) if ends[2] else ends[1])))
                if ends
                else (0, 0)
            )
            if not 1 <= first <= last <= len(names) and item not in names:
                raise ValueError(
                    f"there is no column {item!r}; it has {len(names)}: {', '.join(names[:50])}"
                )
            picked += (
                range(first - 1, last) if 1 <= first <= last <= len(names) else [names.index(item)]
            )
        return list(dict.fromkeys(picked))


def picked(source: Source, array: Any) -> Any:
    if source.columns and array.ndim != 2:
        raise ValueError(
            f"columns are picked from tables, not from an array with {array.ndim} axes"
        )
    return (
        array[:, source.pick([str(c + 1) for c in range(array.shape[1])])]
        if source.columns
        else array
    )
