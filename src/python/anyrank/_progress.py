"""A bar for a job's run. A thread of its own asks where the job stands."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from . import _native

_TICK_SECONDS = 0.1


def new_bar(verb: str, shown: bool) -> Any:
    try:
        from tqdm.auto import tqdm
    except ImportError:
        raise ImportError("progress=True needs tqdm: pip install 'anyrank[progress]'") from None
    return tqdm(
        desc=verb, total=1, bar_format="{l_bar}{bar}| {elapsed}{postfix}", disable=not shown
    )


def _update(bar: Any, job: int) -> None:
    _native.job_get_stage(job, stage := _native.Stage())
    words = f"iteration {stage.iteration}" if stage.iterating else (stage.phase or b"").decode()
    if stage.iterating and stage.measure:
        words += f", {stage.measure.decode()} {stage.value:.3g}"
    bar.n = stage.share
    bar.set_postfix_str(words)


@contextlib.contextmanager
def showing(bar: Any, job: int) -> Iterator[None]:
    ended = threading.Event()

    def keep_showing() -> None:
        while not ended.wait(_TICK_SECONDS):
            _update(bar, job)

    thread = threading.Thread(target=keep_showing, daemon=True)
    thread.start()
    with bar:
        try:
            yield
        finally:
            ended.set()
            thread.join()
        bar.n = 1
        bar.set_postfix_str("")
