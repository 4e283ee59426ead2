"""Peaks by sums in bands, on recordings of the kinds that people take."""

import sys

import numpy as np
import pytest
from harness import ROOT, assert_close, assert_equal

sys.path.insert(0, str(ROOT / "jobs/bench"))
from recordings import recordings

PROVED = ["mains hum", "a gearbox", "drifts by 10 bins", "radio carriers", "twice the noise"]


def test_realistic_recordings(anyrank):
    for name, signal, k in recordings(600_000):
        job = "sfft", anyrank.save(signal), f"-k {k} --peaks"
        provable = any(words in name for words in PROVED)
        found = anyrank.run(*job, "--method sparse" * provable, ranks=2)
        dense = anyrank.run(*job, "--method dense")
        order, dense_order = np.argsort(found["bins"]), np.argsort(dense["bins"])
        assert_equal(found["bins"][order], dense["bins"][dense_order])
        assert_close(found["amplitudes"][order], dense["amplitudes"][dense_order], atol=1e-4)
        assert found.result["verified"]


@pytest.mark.parametrize("seed", range(6))
def test_a_burst_that_the_frames_miss_is_never_passed_over(anyrank, seed):
    """It may lie anywhere, even at the edge of a steady tone's band, or near 0."""
    rng, t = np.random.default_rng(seed), np.arange(70_000) / 70_000
    place = [3.3, 5016.4, 5017.2, 4983.5, 34_998.2, 9000.5][seed]
    burst = 8 * np.exp(-(((t - 0.3) / 0.12) ** 4)) * np.cos(2 * np.pi * place * t)
    signal = np.cos(2 * np.pi * 5000.2 * t) + burst + rng.normal(0, 0.1, len(t))
    done = anyrank.execute("sfft", signal, "-k 1 --peaks --method sparse --json")
    dense = anyrank.run("sfft", signal, "-k 1 --peaks --method dense")
    assert abs(dense["bins"][0] - place) < 3
    assert done.returncode == 3 or dense.report["digest"] in done.stdout
