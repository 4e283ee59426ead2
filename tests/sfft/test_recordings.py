"""Complex signals near their centre frequency, retuned radios, ties and channels."""

import json

import numpy as np
import pytest
import soundfile
from harness import assert_close, assert_equal

on_uneven_ranks = pytest.mark.parametrize("ranks", [1, 3])


def tone(n, place):
    return np.exp(2j * np.pi * place * np.arange(n) / n)


@on_uneven_ranks
@pytest.mark.parametrize("how", ["", "--method sparse", "--frame 4096"])
@pytest.mark.parametrize("place", [0.3, 0, -0.5, 1.2])
def test_a_complex_tone_at_the_centre_is_a_peak(anyrank, place, how, ranks):
    signal = tone(4096, place) + 0.3 * tone(4096, 500.25)
    out = anyrank.run("sfft --peaks -k 2 --rate 4096", signal, how, ranks=ranks)
    assert_close(out["frequencies"].ravel(), [place, 500.25], atol=1e-3)
    assert_close(out["amplitudes"].ravel(), [1, 0.3], rtol=1e-3)


def test_only_remove_mean_takes_out_a_complex_mean(anyrank):
    out = anyrank.run("sfft --peaks -k 1 --rate 4096 --remove-mean", 5 + tone(4096, 500.25))
    assert_close(out["frequencies"], [500.25], atol=1e-3)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize(("n", "at"), [(1000, 7), (4096, 1234), (1009, 500)])
def test_bins_that_tie_go_to_the_lowest(anyrank, n, at, dtype):
    impulse = anyrank.save(1.7 * (np.arange(n) == at).astype(dtype))
    for ranks in 1, 2, 3, 5:
        assert anyrank.run("sfft -k 3", impulse, ranks=ranks)["bins"].tolist() == [0, 1, 2]
    # Few frames are picked from lists, and many in place. Every other one has a tone above the ties.
    t = np.arange(n)
    tone = np.exp(2j * np.pi * 9 * (t - at) / n) / n
    pair = np.r_[t == at, (t == at) + (tone if dtype == "c16" else tone.real)].astype(dtype)
    for pairs, ranks in (3, 1), (3, 3), (40, 1), (40, 3):
        out = anyrank.run(f"sfft -k 3 --frame {n}", np.tile(pair, pairs), ranks=ranks)
        assert np.sort(out["bins"]).tolist() == [[0, 1, 2], [0, 1, 9]] * pairs


@on_uneven_ranks
@pytest.mark.parametrize("method", ["sparse", "dense"])
def test_equal_tones_go_to_the_lowest_bins(anyrank, method, ranks):
    signal = sum(tone(2**16, place) for place in (40000, 9, 777, 31000, 5000)) + 2 * tone(
        2**16, 60000
    )
    out = anyrank.run("sfft -k 3 --method", method, signal, ranks=ranks)
    assert out["bins"].tolist() == [60000, 9, 777]


def record(command, captures):
    tone(2048, 256).astype("c8").tofile(command.folder / "a.sigmf-data")
    meta = {"global": {"core:datatype": "cf32_le", "core:sample_rate": 8000}, "captures": captures}
    (command.folder / "a.sigmf-meta").write_text(json.dumps(meta))
    return "sfft a.sigmf-meta -k 1"


@on_uneven_ranks
def test_a_retuned_recording_is_read_one_capture_at_a_time(cpu, ranks):
    job = record(
        cpu, [{"core:sample_start": 1024 * i, "core:frequency": 1e6 * (i + 1)} for i in (0, 1)]
    )
    for rows, frequency in ("1024:", 2001000), (":1024", 1001000):
        assert cpu.run(job, "--rows", rows, ranks=ranks)["frequencies"].tolist() == [frequency]
    assert "retuned from 1000000 to 2000000 Hz at sample 1024" in cpu.refuse(job, ranks=ranks)
    job = record(
        cpu, [{"core:sample_start": 0}, {"core:sample_start": 512, "core:global_index": 600}]
    )
    assert "lost before sample 512" in cpu.refuse(job, ranks=ranks)


@on_uneven_ranks
def test_all_channels_of_a_sound_are_read_unless_one_is_picked(cpu, ranks):
    samples = np.random.default_rng(0).integers(-100, 100, (50, 2)) / 128
    soundfile.write(cpu.folder / "a.wav", samples, 8000)
    assert_equal(cpu.read("a.wav", ranks=ranks), samples)
    assert_equal(cpu.read("a.wav --channel 2", ranks=ranks), samples[:, 1])


def test_many_separated_peaks_are_those_of_a_plain_search(anyrank):
    noise = anyrank.save(np.random.default_rng(0).normal(size=20000))
    kept = []
    for place in anyrank.run("sfft --peaks -k 9000 --rate 20000", noise)["frequencies"]:
        if all(abs(place - other) >= 7.5 for other in kept):
            kept.append(place)
    out = anyrank.run("sfft --peaks -k 600 --rate 20000 --min-separation 7.5", noise, ranks=3)
    assert_close(out["frequencies"], kept[:600], rtol=1e-9)
