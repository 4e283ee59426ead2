"""Fixtures: the command, run in a scratch folder, on each back end."""

import math
import random
from collections import defaultdict

import pytest
from harness import Command, gpu_is_usable


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run the tests marked large")
    parser.addoption(
        "--sample", type=int, default=1, metavar="N", help="run one in N of each test's cases"
    )


def sample(items, step):
    """Each test keeps a small case on each back end. A stride would pick one rank count."""
    groups, kept = defaultdict(list), set()
    for item in items:
        backend = item.callspec.params.get("anyrank") if hasattr(item, "callspec") else None
        groups[item.function, backend, "large" in item.keywords].append(item)
    for (function, *_), cases in groups.items():
        kept.update(random.Random(function.__name__).sample(cases, math.ceil(len(cases) / step)))
    return [item for item in items if item in kept]


@pytest.hookimpl(trylast=True)  # so that the sample is of what -k and -m have left
def pytest_collection_modifyitems(config, items):
    items[:] = sample(items, config.getoption("--sample"))
    for item in items:
        if "large" in item.keywords and not config.getoption("--large"):
            item.add_marker(pytest.mark.skip(reason="large; pass --large"))


def command_on(backend, folder):
    if backend == "gpu" and not gpu_is_usable():
        pytest.skip("no GPU")
    return Command(folder, backend)


@pytest.fixture(params=["cpu", "gpu"])
def anyrank(request, tmp_path):
    return command_on(request.param, tmp_path)


@pytest.fixture
def cpu(tmp_path):
    """For behaviour that no back end has a part in."""
    return command_on("cpu", tmp_path)


@pytest.fixture
def gpu(tmp_path):
    return command_on("gpu", tmp_path)
