"""Dense transforms over all ranks, peaks, bands, frames and Welch's average, against numpy and scipy."""

import numpy as np
import pytest
import scipy.signal
from harness import assert_close, assert_equal
from test_sfft import assert_is_the_dense_answer


def noise(seed, n, dtype=float):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=n) + 1j * rng.normal(size=n)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def sum_of_tones(n, truth, is_complex=False):
    """Each row of `truth` is a frequency in bins, an amplitude and a phase."""
    t = np.arange(n) / n
    signal = sum(a * np.exp(1j * (2 * np.pi * f * t + phase)) for f, a, phase in truth)
    return signal if is_complex else signal.real


def assert_tones(out, n, truth, row=()):
    truth = np.asarray(truth, float)
    assert_close(out["frequencies"][row] * n, truth[:, 0], atol=0.02)
    assert_close(out["amplitudes"][row], truth[:, 1], rtol=0.01)
    assert_close(np.exp(1j * out["phases"][row]), np.exp(1j * truth[:, 2]), atol=0.07)


@pytest.mark.parametrize("dtype", ["f8", "c16", "f4", "c8"])
@pytest.mark.parametrize("n", [1, 2, 22, 127, 262, 1024, 3**7, 11 * 13 * 127, 2 * 16411, 6**6])
def test_every_bin_of_every_kind_of_length(anyrank, n, dtype):
    """Short and long lines, odd and even, with small, middling and large prime factors."""
    signal = noise(n, n, dtype)
    count = n if np.iscomplexobj(signal) else n // 2 + 1
    out = anyrank.run("sfft", signal, f"-k {count} --method dense")
    expected = np.fft.fft(signal.astype(complex))
    assert len(set(out["bins"])) == count
    atol = 40 * np.finfo(dtype).eps * np.sqrt(n)
    assert_close(out["values"], expected[out["bins"]], atol=atol)


@pytest.mark.parametrize("ranks", [3, 4])
@pytest.mark.parametrize("dtype", ["f8", "c16", "f4", "c8"])
@pytest.mark.parametrize("n", [2, 7, 131, 2 * 1009, 3**7, 40000, 100003])
def test_noise_over_all_ranks(anyrank, n, dtype, ranks):
    signal = noise(n, n, dtype)
    out = anyrank.run("sfft", signal, "-k 40", ranks=ranks)
    assert out.result["method"] == "dense"
    assert_is_the_dense_answer(out, signal, 40)
    explained = np.sum(
        abs(out["values"]) ** 2 * np.where(np.isrealobj(signal) & (2 * out["bins"] % n > 0), 2, 1)
    )
    assert_close(out.result["unexplained"], 1 - explained / n / np.sum(abs(signal) ** 2), atol=1e-5)


@pytest.mark.parametrize("ranks", [1, 3])
def test_peaks_rank_by_their_amplitude(anyrank, ranks):
    out = anyrank.run(
        "sfft --peaks -k 1", sum_of_tones(1024, [(100, 1, 0), (200.5, 1.1, 0)]), ranks=ranks
    )
    assert_tones(out, 1024, [(200.5, 1.1, 0)])
    assert_close(out.result["unexplained"], 1 / 2.21, atol=1e-3)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_peak_next_to_zero(anyrank, ranks):
    out = anyrank.run("sfft --peaks -k 1", sum_of_tones(1024, [(1.5, 1, 0.7)]), ranks=ranks)
    assert_close(
        [out["frequencies"] * 1024, out["amplitudes"], out["phases"]],
        [[1.5], [1], [0.7]],
        atol=1e-4,
    )
    assert out.result["unexplained"] < 1e-3


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("n", [9000, 600_000])
def test_the_peaks_of_a_long_spectrum_down_into_its_noise(anyrank, n, dtype):
    """Tones lie near both ends, and 32 bins apart, where one of a GPU's lanes sees several."""
    places, t = [3.3, 700.1, 732.45, 764.2, 1400.3, n / 2 - 3.2], np.arange(n) / n
    signal = np.random.default_rng(n).normal(0, 0.1, n)
    signal += sum(np.cos(2 * np.pi * place * t) for place in places)
    job = "sfft", anyrank.save(signal.astype(dtype)), "-k 40 --peaks --method dense"
    found = anyrank.run(*job)
    assert_close(np.sort(found["frequencies"][:6]) * n, places, atol=0.02)
    assert found.bits == anyrank.run(*job, "--backend cpu", ranks=2).bits


@pytest.mark.parametrize("n", [64, 255, 1024])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
def test_a_tone_anywhere_from_one_bin_to_the_next_to_last(anyrank, n, dtype):
    """Each frame has a tone of its own."""
    rng, is_complex = np.random.default_rng(n), dtype == "c16"
    from_end = np.r_[np.ones(50), np.full(50, 2), 1 + 6 * rng.random(900) ** 2]
    places = np.r_[from_end, -from_end if is_complex else n / 2 - from_end]
    truth = np.c_[places, 10 ** rng.uniform(-1, 2, len(places)), rng.uniform(-3, 3, len(places))]
    truth[::7, 2] = 0
    frames = [
        sum_of_tones(n, [tone], is_complex) + (not is_complex) * rng.normal() for tone in truth
    ]
    out = anyrank.run(
        f"sfft --peaks -k 1 --frame {n}", np.concatenate(frames).astype(dtype), ranks=2
    )
    assert_tones(out, n, truth, np.s_[:, 0])


@pytest.mark.parametrize("seed", range(16))
def test_random_tones_by_either_method(anyrank, seed):
    rng = np.random.default_rng(seed)
    n, count, is_complex = int(10 ** rng.uniform(3, 5.5)), int(rng.integers(1, 8)), seed % 3 == 0
    places = (rng.choice(38, count, replace=False) + rng.uniform(0.8, 1.2, count)) / 80 * n
    places *= rng.choice([-1, 1], count) if is_complex else 1
    truth = np.c_[places, 0.9 ** np.arange(count), rng.uniform(-3, 3, count)]
    signal = sum_of_tones(n, truth, is_complex) + 0.003 * noise(seed, n) + 10.0 ** rng.integers(4)
    single = seed % 4 == 1
    path = anyrank.save(
        signal.astype(np.complex64 if is_complex else np.float32) if single else signal
    )
    k = int(rng.integers(1, count + 1))
    dense, sparse = (
        anyrank.run(
            "sfft --peaks",
            path,
            f"-k {k} --method {method}",
            "--detrend" if seed % 5 == 0 else "--remove-mean" * is_complex,
            ranks=int(rng.integers(1, 5)),
        )
        for method in ("dense", "sparse")
    )
    assert_tones(dense, n, truth[:k])
    assert (sparse.result["method"], sparse.result["verified"]) == ("sparse", True)
    assert_equal(sparse["bins"], dense["bins"])
    for name in ("values", "amplitudes", "frequencies"):
        assert_close(sparse[name], dense[name], rtol=1e-4 if single else 1e-9)
    assert_close(sparse.result["unexplained"], dense.result["unexplained"], atol=1e-4)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("event", ["none", "burst", "drift", "pair"])
@pytest.mark.slow
def test_what_frames_cannot_see_goes_to_the_dense_method(cpu, ranks, event):
    n = 1 << 19
    t = np.arange(n) / n
    signal = sum_of_tones(n, [(9000.3, 1, 0), (70000.7, 0.8, 1)]) + 0.1 * noise(0, n)
    signal += {
        "none": 0,
        "burst": 200 * np.exp(-(((t - 0.3) / 0.01) ** 2)) * np.cos(2 * np.pi * 40000 * t),
        "drift": 30 * np.cos(2 * np.pi * (40000 * t + 200 * t * t)),
        "pair": 0.9 * np.cos(2 * np.pi * 9060.3 * t),
    }[event]
    auto, dense = (
        cpu.run("sfft --peaks -k 2", signal, method, ranks=ranks)
        for method in ("", "--method dense")
    )
    assert auto.result["method"] == ("sparse" if event == "none" else "dense")
    assert_equal(auto["bins"], dense["bins"])
    assert_close(auto["amplitudes"], dense["amplitudes"], rtol=1e-9)


def test_unproved_peaks_are_not_passed_off(anyrank):
    out = anyrank.run("sfft --peaks -k 2 --method sparse", noise(1, 50000), status=3, ranks=2)
    assert (out.report["stop"], out.result["verified"]) == ("not_sparse", False)


@pytest.mark.parametrize(
    "options", ["", "--window hann --remove-mean", "--peaks --min-separation 9"]
)
@pytest.mark.parametrize(
    ("dtype", "band"), [("f8", "0:70"), ("f8", "34900:99999"), ("c16", "-200:150")]
)
def test_a_narrow_band_of_noise(anyrank, options, dtype, band):
    words = [
        "sfft -k 6 --rate 70001",
        anyrank.save(noise(2, 70001, dtype) + 3),
        f"--band={band}",
        options,
    ]
    sparse, dense = (
        anyrank.run(*words, "--method sparse", ranks=3),
        anyrank.run(*words, "--method dense", ranks=2),
    )
    assert_equal(sparse["bins"], dense["bins"])
    assert_close(sparse["values"], dense["values"], rtol=1e-9)
    assert_close(sparse["frequencies"], dense["frequencies"], atol=1e-5)


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
@pytest.mark.parametrize(
    ("frame", "hop", "k"), [(256, 256, 5), (255, 255, 70), (1000, 77, 9), (6, 5, 9)]
)
def test_many_frames_against_numpy(anyrank, dtype, frame, hop, k):
    signal = noise(frame, frame + 200 * hop, dtype)
    out = anyrank.run("sfft", signal, f"-k {k} --frame {frame} --hop {hop}", ranks=2)
    frames = np.lib.stride_tricks.sliding_window_view(signal.astype(complex), frame)[::hop]
    spectra = np.fft.fft(frames)[:, : None if dtype == "c16" else frame // 2 + 1]
    slack = 1e-4 if dtype == "f4" else 1e-11
    assert_close(out["values"], np.take_along_axis(spectra, out["bins"], axis=1), atol=slack)
    assert_close(abs(out["values"]), -np.sort(-abs(spectra))[:, :k], atol=slack)


@pytest.mark.parametrize("options", ["", "--min-separation 0.03 --band 0.1:0.4"])
def test_a_frames_peaks_are_those_of_the_frame_alone(anyrank, options):
    frames = noise(3, 100 * 300).reshape(100, 300)
    together = anyrank.run("sfft --peaks -k 7 --frame 300", frames.ravel(), options)
    for row in (0, 41, 99):
        alone = anyrank.run("sfft --peaks -k 7", frames[row], options, ranks=1 + row % 3)
        assert_equal(together["bins"][row], alone["bins"])
        assert_close(together["amplitudes"][row], alone["amplitudes"], rtol=1e-6)


@pytest.mark.parametrize("options", ["--peaks", "--average", "--hop 80"])
@pytest.mark.parametrize("place", [0, 70, 5000, 6409])
def test_frames_name_a_sample_that_is_not_finite_wherever_it_lies(anyrank, options, place):
    signal = noise(6, 6410)
    signal[place] = np.inf if place % 20 else np.nan
    message = anyrank.refuse("sfft -k 2 --frame 64", signal, options, ranks=1 + place % 3)
    assert f"{place} (counting from 0)" in message


@pytest.mark.parametrize("options", ["--peaks", "--average"])
@pytest.mark.parametrize("exponent", [-110, -40, 40, 120])
def test_frames_at_any_scale(anyrank, options, exponent):
    signal = noise(7, 6400, "f4")
    usual, scaled = (
        anyrank.run("sfft -k 2 --frame 64", np.ldexp(signal, e), options) for e in (0, exponent)
    )
    assert_close(np.ldexp(scaled["amplitudes"], -exponent), usual["amplitudes"], rtol=1e-5)


@pytest.mark.parametrize("options", ["", "--band 0:0.2", "--min-separation 0.02"])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_many_frames_give_the_peaks_that_few_do(anyrank, dtype, options):
    """From 64 frames a rank on, another method picks them. Some tones lie next to the ends."""
    rng = np.random.default_rng(5)
    frames = noise(5, 120 * 256, dtype).reshape(120, 256)
    for bins in ((1, 5), (123, 127), (5, 123), (5, 123), (5, 123)):
        turns = rng.uniform(*bins, (120, 1)) * np.arange(256) / 256 + rng.random((120, 1))
        frames += rng.uniform(0, 2, (120, 1)) * np.cos(2 * np.pi * turns)
    problem = ["sfft --peaks -k 3 --frame 256", anyrank.save(frames.ravel()), options]
    assert_equal(anyrank.run(*problem)["bins"], anyrank.run(*problem, ranks=2)["bins"])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "options", "theirs"),
    [
        ("f8", "--frame 256 --hop 128 --window hann --remove-mean", {}),
        (
            "f8",
            "--frame 101 --hop 30 --detrend",
            {"window": "boxcar", "nperseg": 101, "noverlap": 71, "detrend": "linear"},
        ),
        (
            "c16",
            "--frame 64 --window hann",
            {"nperseg": 64, "noverlap": 0, "detrend": False, "return_onesided": False},
        ),
    ],
)
def test_the_average_is_welchs(anyrank, ranks, dtype, options, theirs):
    signal = noise(4, 9000, dtype) + np.linspace(0, 5, 9000) + np.cos(np.arange(9000))
    out = anyrank.run("sfft -k 3 --average --rate 50", signal, options, ranks=ranks)
    frequencies, density = scipy.signal.welch(signal, 50, **theirs)
    assert_close(out["psd"], density, rtol=1e-10, atol=1e-20)
    assert_close(out["psd_frequencies"], frequencies, rtol=1e-14)
    assert out["bins"][0] == np.argmax(
        density / np.where(np.isrealobj(signal) & (frequencies > 0), 2, 1)
    )


def test_the_peaks_of_the_average(anyrank):
    out = anyrank.run(
        "sfft gen:cosines,n=65536,k=3,noise=0.1 -k 3 --peaks --average --frame 1024", ranks=2
    )
    whole = anyrank.run("sfft gen:cosines,n=65536,k=3,noise=0.1 -k 3 --peaks")
    assert_close(np.sort(out["frequencies"]), np.sort(whole["frequencies"]), atol=0.02 / 1024)
    assert_close([out["amplitudes"], whole["amplitudes"]], np.ones((2, 3)), rtol=0.01)


@pytest.mark.parametrize("method", ["sparse", "dense"])
def test_a_trend_is_removed(anyrank, method):
    signal = sum_of_tones(5000, [(700, 1, 1)]) + np.linspace(-300, 900, 5000)
    out = anyrank.run("sfft -k 1 --detrend --method", method, signal, ranks=3)
    assert_is_the_dense_answer(out, scipy.signal.detrend(signal), 1)
