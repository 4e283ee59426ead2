"""k-means, Poisson and linear solvers, matrix norms and a sparse FFT, on a GPU or on CPU threads.

The results have the same bits on either, and at any number of MPI ranks.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _exit

if TYPE_CHECKING:
    from ._estimator import KMeans as KMeans
    from ._results import AnyrankWarning as AnyrankWarning
    from ._results import ConvergenceError as ConvergenceError
    from ._results import KMeansResult as KMeansResult
    from ._results import MachineError as MachineError
    from ._results import NormResult as NormResult
    from ._results import PoissonResult as PoissonResult
    from ._results import Result as Result
    from ._results import SfftResult as SfftResult
    from ._results import SolveResult as SolveResult
    from ._verbs import PoissonPlan as PoissonPlan
    from ._verbs import SolvePlan as SolvePlan
    from ._verbs import kmeans as kmeans
    from ._verbs import norm as norm
    from ._verbs import poisson as poisson
    from ._verbs import read as read
    from ._verbs import sfft as sfft
    from ._verbs import solve as solve

    __version__: str

# Modules load on first use, so that the commands start without numpy or scikit-learn.
_MODULES = {
    "_estimator": "KMeans",
    "_native": "__version__",
    "_results": "AnyrankWarning ConvergenceError MachineError Result KMeansResult NormResult PoissonResult SfftResult SolveResult",
    "_verbs": "PoissonPlan SolvePlan kmeans norm poisson read sfft solve",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)

_exit.end_job_on_exception()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anyrank' has no attribute {name!r}")
    module = importlib.import_module(f".{_HOMES[name]}", __name__)
    return globals().setdefault(name, getattr(module, name))


def __dir__() -> list[str]:
    return __all__
