"""The sparse FFT against numpy's dense one."""

import numpy as np
import pytest
from harness import assert_close, public_data


def tones(rng, n, k, snr=None, real=False):
    spectrum = np.zeros(n, complex)
    spectrum[rng.choice(n, k, replace=False)] = (
        n * rng.uniform(0.5, 1, k) * np.exp(2j * np.pi * rng.random(k))
    )
    signal = np.fft.ifft(spectrum)
    if snr is not None:
        signal += np.sqrt(k / 4 * 10 ** (-snr / 10)) * (
            rng.normal(size=n) + 1j * rng.normal(size=n)
        )
    return signal.real.copy() if real else signal


def assert_is_the_dense_answer(out, signal, k):
    single = signal.dtype in (np.float32, np.complex64)
    spectrum = np.fft.fft(signal.astype(complex))[
        : None if np.iscomplexobj(signal) else len(signal) // 2 + 1
    ]
    sizes = np.abs(spectrum)
    slack = (1e-4 if single else 1e-9) * sizes.max()
    expected = np.sort(sizes)[::-1][:k]
    found = len(out["bins"])
    assert found == len(set(out["bins"])) == out.result["found"] <= k
    assert_close(out["values"], spectrum[out["bins"]], atol=slack)
    assert_close(sizes[out["bins"]], expected[:found], atol=slack)
    assert np.all(expected[found:] <= slack)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("method", ["auto", "sparse"])
def test_one_tone_at_a_prime_length(anyrank, ranks, method):
    out = anyrank.run(
        "sfft",
        np.exp(2j * np.pi * 7 * np.arange(65537) / 65537),
        "-k 5 --method",
        method,
        ranks=ranks,
    )
    assert out["bins"].tolist() == [7]
    assert_close(out["values"], [65537], rtol=1e-12)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("method", ["auto", "sparse"])
def test_a_thousand_tones(anyrank, ranks, method):
    signal = tones(np.random.default_rng(0), 65536, 1000)
    out = anyrank.run("sfft", signal, "-k 1000 --method", method, ranks=ranks)
    assert out.result["found"] == 1000
    assert_is_the_dense_answer(out, signal, 1000)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.slow
def test_fewer_tones_than_asked_for(anyrank, ranks):
    out = anyrank.run("sfft gen:tones,n=4194304,k=50 -k 200", ranks=ranks)
    assert (out.result["found"], out.result["method"], out.result["verified"]) == (
        50,
        "sparse",
        True,
    )
    assert_close(out["amplitudes"], np.ones(50), rtol=1e-12)
    assert out.bits == anyrank.run("sfft gen:tones,n=4194304,k=50 -k 200 --method dense").bits


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_tone_between_bins(anyrank, ranks):
    out = anyrank.run(
        "sfft", np.exp(2j * np.pi * 100.5 * np.arange(1024) / 1024), "-k 2", ranks=ranks
    )
    assert sorted(out["bins"]) == [100, 101]
    assert_close(np.abs(out["values"]), [651.9] * 2, atol=0.05)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_ends_of_a_real_spectrum(anyrank, ranks):
    t = np.arange(64)
    out = anyrank.run(
        "sfft",
        np.cos(2 * np.pi * 5 * t / 64) + 0.5 + 0.25 * (-1) ** t,
        "-k 3 --rate 128",
        ranks=ranks,
    )
    order = np.argsort(out["bins"])
    assert out["bins"][order].tolist() == [0, 5, 32]
    assert_close(out["values"][order], [32, 32, 16], atol=1e-12)
    assert_close(out["amplitudes"][order], [0.5, 1, 0.25], atol=1e-14)
    assert out["frequencies"][order].tolist() == [0, 10, 64]


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("kind", ["one huge sample", "a negated sample", "white noise", "chirp"])
@pytest.mark.slow
def test_what_is_not_sparse_gets_the_dense_answer(anyrank, ranks, kind):
    rng, n = np.random.default_rng(1), 1 << 22
    signal = tones(rng, n, 5)
    if kind == "one huge sample":
        signal[123457] = 1e6
    elif kind == "a negated sample":
        signal[123457] *= -1
    elif kind == "white noise":
        signal = rng.normal(size=n)
    else:
        signal = np.cos(1e-7 * np.arange(n, dtype=float) ** 2)
    path = anyrank.save(signal)
    assert_is_the_dense_answer(anyrank.run("sfft", path, "-k 8", ranks=ranks), signal, 8)
    if ranks == 1:
        assert (
            anyrank.run("sfft", path, "-k 8 --method sparse", status=3).report["stop"]
            == "not_sparse"
        )


def check_random_signal(anyrank, seed, method, longest):
    rng = np.random.default_rng(seed)
    n, k = int(longest * rng.uniform(0.3, 1)), int(1.5 ** rng.uniform(0, 12))
    signal = tones(rng, n, k, [None, None, 60, 20, 5][rng.integers(5)], real=rng.random() < 0.4)
    if rng.random() < 0.3:
        signal = signal.astype(np.complex64 if np.iscomplexobj(signal) else np.float32)
    asked = k if method == "sparse" else int(rng.integers(1, 2 * k + 1))
    path = anyrank.save(signal)
    out = anyrank.run(
        "sfft", path, f"-k {asked} --seed {seed} --method {method}", ranks=int(rng.integers(1, 5))
    )
    path.unlink()
    assert_is_the_dense_answer(out, signal, asked)


@pytest.mark.parametrize("seed", range(20))
def test_random_signals(anyrank, seed):
    check_random_signal(anyrank, seed, ["sparse", "auto"][seed % 4 == 0], 400000)


@pytest.mark.large
@pytest.mark.parametrize("first", range(100, 1100, 25))
def test_a_thousand_random_signals(cpu, first):
    for seed in range(first, first + 25):
        check_random_signal(cpu, seed, "auto", 2500000)


@pytest.mark.large
def test_a_length_above_2_to_the_31(anyrank):
    out = anyrank.run("sfft gen:tones,n=2147483659,k=20 -k 30")
    assert (out.result["found"], out.result["verified"]) == (20, True)
    assert_close(out["amplitudes"], np.ones(20), rtol=1e-10)


def test_without_verifying_the_error_is_reported(anyrank):
    signal = tones(np.random.default_rng(2), 1 << 20, 30, snr=20)
    out = anyrank.run("sfft", signal, "-k 30 --no-verify --method sparse", ranks=2)
    errors = np.abs(out["values"] - np.fft.fft(signal)[out["bins"]])
    assert not out.result["verified"]
    assert out.result["samples"] < len(signal) / 10
    assert 0.5 < np.sqrt(np.mean(errors**2)) / out.result["standard_error"] < 2


@pytest.mark.parametrize("method", ["sparse", "dense"])
@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_huge_and_tiny_signals(anyrank, method, size):
    signal = tones(np.random.default_rng(3), 50000, 4)
    out = anyrank.run("sfft", signal * size, "-k 4 --method", method, ranks=2)
    assert_close(out["values"] / size, np.fft.fft(signal)[out["bins"]], rtol=1e-11)
    assert out.result["found"] == 4


@pytest.mark.parametrize("method", ["sparse", "dense"])
def test_mean_window_and_band(anyrank, method):
    n = 60000
    t = np.arange(n) / 1000
    signal = 9 + 3 * np.cos(2 * np.pi * 50 * t) + 2 * np.cos(2 * np.pi * 120 * t + 1)
    options = "--rate 1000 --remove-mean --window hann --method " + method
    out = anyrank.run("sfft", signal, "-k 9", options, ranks=3)
    assert_is_the_dense_answer(out, (signal - signal.mean()) * np.hanning(n + 1)[:-1], 9)
    out = anyrank.run("sfft", signal, "-k 1 --band 100:120", options, ranks=2)
    assert_close(
        [out["frequencies"], out["amplitudes"], out["phases"]], [[120], [2], [1]], atol=1e-9
    )


@pytest.mark.parametrize("is_complex", [False, True])
def test_peaks_read_true_between_bins(anyrank, is_complex):
    t = np.arange(8000) / 8000
    truth = np.array(
        [[440.37, 3, 0.5], [447.5, 2, -2], [-1203.81 if is_complex else 1203.81, 0.5, 3]]
    )
    signal = 7 + sum(a * np.exp(1j * (2 * np.pi * f * t + phase)) for f, a, phase in truth)
    signal = anyrank.save(signal if is_complex else signal.real)
    out = anyrank.run(
        "sfft", signal, "-k 3 --peaks --rate 8000", "--remove-mean" * is_complex, ranks=3
    )
    assert_close(out["frequencies"], truth[:, 0], atol=0.02)
    assert_close(out["amplitudes"], truth[:, 1], rtol=0.01)
    assert_close(out["phases"], truth[:, 2], atol=0.05)
    out = anyrank.run("sfft", signal, "-k 2 --peaks --rate 8000 --min-separation 20 --remove-mean")
    assert_close(out["frequencies"], truth[::2, 0], atol=0.02)


@pytest.mark.parametrize("ranks", [1, 4])
def test_frames(anyrank, ranks):
    signal = np.random.default_rng(4).normal(size=3000)
    signal[:256] = 0
    out = anyrank.run("sfft", signal, "-k 3 --frame 256 --hop 100 --rate 10", ranks=ranks)
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, 256)[::100])
    assert out["bins"][0].tolist() == [-1] * 3
    assert np.array_equal(out["bins"][1:], np.argsort(-np.abs(spectra[1:]))[:, :3])
    assert_close(
        out["values"][1:], np.take_along_axis(spectra, out["bins"], axis=1)[1:], atol=1e-11
    )
    assert_close(out["times"], (100 * np.arange(len(spectra)) + 128) / 10, rtol=1e-15)


@pytest.mark.parametrize(("n", "bins"), [(1, 1), (2, 2), (9, 5)])
def test_a_large_k_returns_every_bin(anyrank, n, bins):
    out = anyrank.run("sfft", np.random.default_rng(n).normal(size=n), "-k 1e6", ranks=3)
    assert sorted(out["bins"]) == list(range(bins))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("method", ["auto", "sparse"])
def test_a_nan_is_named(anyrank, ranks, method):
    signal = tones(np.random.default_rng(5), 1 << 20, 3)
    signal[777777] = np.nan
    assert "row 777777" in anyrank.refuse("sfft", signal, "-k 3 --method", method, ranks=ranks)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([np.zeros(0), "-k 1"], "empty"),
        ([[1, 2], "-k 0"], "at least 1"),
        ([np.ones((5, 2)), "-k 1"], "--columns"),
        ([[1, 2], "-k 1 --frame 3"], "longer than"),
    ],
)
def test_bad_input(cpu, arguments, words):
    assert words in cpu.refuse("sfft", *arguments, ranks=2)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_mains(anyrank, ranks):
    recording = public_data("signals/mains_001_ref.wav")
    out = anyrank.run("sfft", recording, "-k 5", ranks=ranks)
    assert out["bins"].tolist() == [24117, 24093, 24097, 24118, 24104]
    assert_close(out["frequencies"][0], 50.035, atol=1e-3)
    track = anyrank.run("sfft", recording, "--peaks --frame 4000 --hop 400 -k 1", ranks=ranks)[
        "frequencies"
    ]
    assert_close([track.min(), track.max()], [49.97, 50.04], atol=0.01)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_tides(anyrank, ranks):
    out = anyrank.run("sfft", public_data("signals/HNL2010.asc"), "--columns 2 -k 7", ranks=ranks)
    assert out["bins"].tolist() == [0, 705, 366, 1, 339, 706, 730]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "k", "snr", "real", "samples"),
    [(1 << 21, 5000, None, False, 2 * 6 << 14), (3**13, 4500, 30, True, 3 * 5 << 15)],
)
def test_many_tones_are_decoded_in_classes(anyrank, n, k, snr, real, samples):
    signal = tones(np.random.default_rng(k), n, k, snr, real)
    job = ["sfft", anyrank.save(signal), f"-k {k - 9} --method sparse"]
    for ranks in (1, 2, 5):
        out = anyrank.run(*job, ranks=ranks)
        assert_is_the_dense_answer(out, signal, k - 9)
        assert out.result["samples"] == 16 * samples  # classes x shifts x buckets, in one attempt


def test_a_comb_that_crowds_into_one_class(anyrank):
    signal = np.tile(tones(np.random.default_rng(0), 1 << 17, 16000), 4)
    assert_is_the_dense_answer(
        anyrank.run("sfft", signal, "-k 16000 --method sparse", ranks=3), signal, 16000
    )
