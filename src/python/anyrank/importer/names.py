"""From the command's words to files, in the order of their numbers."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .source import np


def numbered(paths: Sequence[str]) -> list[str] | None:
    """The digits in which the names of images differ, if they differ in one number alone."""
    runs = [re.split(r"(\d+)", path) for path in paths]
    images = all(re.search(r"(?i)\.(png|jpe?g|gif|webp)$", path) for path in paths)
    if not images or len({len(run) for run in runs}) > 1:
        return None
    differing = [list(run) for i, run in enumerate(zip(*runs, strict=True)) if len(set(run)) > 1]
    return differing[0] if len(differing) == 1 and all(map(str.isdigit, differing[0])) else None


def check_steps(paths: list[str]) -> None:
    """A stack that lacks a slice would be joined without a trace."""
    steps = np.diff([int(digits) for digits in numbered(paths) or ()])
    if len(set(steps)) > 1:
        raise ValueError(
            f"slices are missing between {paths[steps.argmax()]} and {paths[steps.argmax() + 1]}; "
            "to join them all the same, name them one by one"
        )


def check_order(paths: list[str]) -> None:
    lengths = [len(digits) for digits in numbered(paths) or ()]
    for i in np.flatnonzero(np.diff(lengths) < 0)[:1]:
        raise ValueError(
            f"{paths[i]} comes before {paths[i + 1]}, as a shell orders them; quote the pattern to "
            "join the images by their numbers"
        )


def expand(text: str) -> Iterator[tuple[Path, str | None]]:
    """A file that has the literal name wins. A pattern's matches come in natural order."""
    for pattern, name in (text, None), text.rpartition(":")[::2]:
        paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern)
        if paths:
            paths.sort(
                key=lambda path: [
                    int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d+)", path))
                ]
            )
            check_steps(paths)
            return ((Path(path), name) for path in paths)
    raise ValueError(f"{text}: no file has this name or matches this pattern")
