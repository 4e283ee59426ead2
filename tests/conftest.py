"""Fixtures: the command, run in a scratch folder, on each back end."""

import os
import sys

import pytest
from harness import BUILD, ENVIRONMENT, Command, gpu_is_usable

sys.path.insert(0, str(BUILD / "python"))
os.environ.update(ENVIRONMENT)


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run the tests marked large")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "gpu" in item.fixturenames:  # so that -k gpu finds it, whatever its name
            item.extra_keyword_matches.add("gpu")
        if "backend" in item.fixturenames:
            item.add_marker(pytest.mark.in_process)
        if "large" in item.keywords and not config.getoption("--large"):
            item.add_marker(pytest.mark.skip(reason="large; pass --large"))


def command_on(backend, request):
    if backend == "gpu" and not gpu_is_usable():
        pytest.skip("no GPU")
    return Command(request.getfixturevalue("tmp_path"), backend, alone="alone" in request.keywords)


@pytest.fixture(params=["cpu", "gpu"])
def anyrank(request):
    return command_on(request.param, request)


@pytest.fixture
def cpu(request):
    """For behaviour that no back end has a part in."""
    return command_on("cpu", request)


@pytest.fixture
def gpu(request):
    return command_on("gpu", request)


@pytest.fixture
def backend(anyrank):
    """For calls of the Python package."""
    return anyrank.backend
