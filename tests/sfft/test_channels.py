"""Channels, windows and spectrograms, against lone runs and scipy."""

import anyrank as ar
import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal
from harness import assert_close, assert_equal
from test_spectra import noise

WINDOWS = {
    "none": "boxcar",
    "hann": "hann",
    "hamming": "hamming",
    "blackmanharris": "blackmanharris",
    "flattop": "flattop",
    "kaiser:0": ("kaiser", 0),
    "kaiser:2.5": ("kaiser", 2.5),
    "kaiser:40": ("kaiser", 40),
}
LINES = "frequencies", "amplitudes", "values"


def recording(n, channels, dtype=float):
    tones = np.cos(np.outer(np.arange(n), 0.3 + np.arange(channels)))
    return (noise(n, n * channels, dtype).reshape(n, channels) + 3 * tones).astype(dtype)


@pytest.mark.parametrize(("channels", "ranks"), [(3, 1), (2, 3), (4, 3)])
@pytest.mark.parametrize(
    ("options", "dtype"),
    [
        ("-k 4", "f8"),
        ("-k 70 --window flattop --detrend", "c16"),
        ("-k 3 --peaks --min-separation 0.05", "f4"),
        ("-k 5 --peaks --frame 100 --hop 33 --spectrogram", "f8"),
        ("-k 2 --frame 64 --average --window hamming --band 0.1:0.4", "c8"),
        ("-k 300 --frame 601 --hop 700", "f8"),
    ],
)
def test_each_channel_equals_its_lone_run(anyrank, channels, ranks, options, dtype):
    signal = recording(2003, channels, dtype)
    out = anyrank.run("sfft", signal, options, "--channels all", ranks=ranks)
    tolerance = 1e4 * np.finfo(dtype).eps
    found = 0
    for channel in 0, channels - 1:
        lone = anyrank.run("sfft", signal[:, channel].copy(), options)
        assert_equal(out["bins"][channel], lone["bins"])
        for name in (
            *LINES,
            *["psd"] * ("average" in options),
            *["spectrogram"] * ("spectro" in options),
        ):
            assert_close(out[name][channel], lone[name], tolerance, atol=tolerance)
        found += lone.result["found"]
    assert out.result["found"] == found * channels // 2


@pytest.mark.parametrize("ranks", [1, 3])
def test_channels_of_unequal_scale_and_a_silent_one(anyrank, ranks):
    tone = np.cos(2 * np.pi * 5 * np.arange(64) / 64)
    out = anyrank.run(
        "sfft", np.outer(tone, [1e-250, 0, 1e250]), "-k 2 --channels all", ranks=ranks
    )
    assert_equal(out["bins"], [[5, -1], [-1, -1], [5, -1]])
    assert_close(out["amplitudes"][::2, 0], [1e-250, 1e250], 1e-12)


def test_long_channels_take_the_sparse_method(anyrank):
    tones = np.exp(2j * np.pi * np.outer(np.arange(30011), [7, 900]) / 30011)
    out = anyrank.run("sfft", tones, "-k 1 --channels all --method sparse", ranks=2)
    assert out.result["method"] == "sparse"
    assert out.result["bins"] == [[7], [900]]


def test_the_channels_of_a_sound_file_and_of_a_table(anyrank, tmp_path):
    hertz = np.array([50, 120, 300])
    signal = 0.5 * np.cos(2 * np.pi * np.outer(np.arange(1000) / 1000, hertz))
    scipy.io.wavfile.write(tmp_path / "a.wav", 1000, signal.astype("f4"))
    for picked, kept in ("all", [0, 1, 2]), ("3,1", [2, 0]), ("2", [1]):
        out = anyrank.run("sfft", tmp_path / "a.wav", "-k 1 --channels", picked)
        assert_equal(out["frequencies"], hertz[kept, None])
    table = np.column_stack([np.arange(1000) / 1000, signal])
    table[[10, 500], [1, 3]] = np.nan
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header="t,x,y,z", comments="")
    job = "-k 1 --channels all --time-column t --missing interpolate"
    out = anyrank.run("sfft", tmp_path / "a.csv", job, ranks=2)
    assert_close(out["frequencies"], hertz[:, None], 1e-9)
    assert out.result["columns"] == ["x", "y", "z"]


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_arrays_in_any_layout(backend, dtype):
    wide = recording(1500, 40, dtype)
    layouts = (
        wide[:, 3:8],
        np.asfortranarray(wide),
        wide[::3, ::2],
        wide[::-1],
        np.asfortranarray(wide)[5:],
    )
    for signal in layouts:
        found = ar.sfft(signal, 3, channels="all", window=("kaiser", 3), backend=backend)
        windowed = signal.T * scipy.signal.get_window(("kaiser", 3), len(signal))
        spectra = np.fft.fft(windowed) if dtype == "c16" else np.fft.rfft(windowed)
        assert_equal(found.bins, np.argsort(-abs(spectra))[:, :3])
        assert found.report["result"]["bins"] == found.bins.tolist()
    assert_equal(
        ar.sfft(wide[:, 1], 3, backend=backend).bins,
        ar.sfft(wide[:, 1].copy(), 3, backend=backend).bins,
    )


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("seed", range(3))
def test_spectrograms_equal_scipys(backend, window, seed):
    rng = np.random.default_rng([seed, len(window)])
    frame = int(rng.integers(*[(1, 12), (12, 1100), (1100, 5000)][seed]))
    hop, signal = (
        int(rng.integers(1, frame + 1)),
        noise(seed, 4 * frame + 3, rng.choice(["f8", "c16"])) + 2,
    )
    detrend = rng.choice([False, "constant", "linear"][: 1 + 2 * (frame > 3)], 1).astype(object)[0]
    out = ar.sfft(
        signal,
        frame=frame,
        hop=hop,
        rate=48.0,
        window=window,
        spectrogram=True,
        average=True,
        remove_mean=detrend == "constant",
        detrend=detrend == "linear",
        backend=backend,
    )
    frequencies, times, density = scipy.signal.spectrogram(
        signal,
        48,
        WINDOWS[window],
        frame,
        frame - hop,
        detrend=detrend in ("constant", "linear") and detrend,
        return_onesided=not np.iscomplexobj(signal),
    )
    assert_close(out.spectrogram, density.T, 1e-9, atol=1e-12 * density.max())
    assert_close(out.psd, density.mean(1), 1e-9, atol=1e-12 * density.max())
    assert_close(out.times, times, 1e-14)
    assert_close(out.psd_frequencies, frequencies, 1e-14)
    assert out.bins is None


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(("ranks", "method"), [(1, "auto"), (3, "dense")])
def test_bins_and_amplitudes_under_a_window(anyrank, window, ranks, method):
    n = 5000
    signal = 3 * np.cos(2 * np.pi * 700 * np.arange(n) / n) + noise(0, n) * 1e-3
    out = anyrank.run("sfft", signal, f"-k 3 --window {window} --method {method}", ranks=ranks)
    weights = scipy.signal.get_window(WINDOWS[window], n)
    spectrum = np.fft.rfft(signal * weights)
    assert_equal(out["bins"], np.argsort(-abs(spectrum))[:3])
    assert_close(out["values"], spectrum[out["bins"]], atol=1e-9)
    assert_close(out["amplitudes"], 2 * abs(out["values"]) / weights.sum(), 1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_the_largest_bins_of_many_and_of_long_frames(backend, seed):
    rng = np.random.default_rng(seed)
    frame = int(2 ** rng.uniform(1, 17))
    frames, k = (
        int(rng.choice([3, 70, 1100][: 1 + (frame < 2e4) + (frame < 2500)])),
        int(2 ** rng.uniform(0, 7)),
    )
    signal = noise(seed, frame * frames)
    out = ar.sfft(signal, k, frame=frame, backend=backend)
    spectra = np.fft.rfft(signal.reshape(frames, frame))
    assert_equal(out.bins, np.argsort(-abs(spectra))[:, :k])
    assert_close(np.exp(1j * out.phases), out.values / abs(out.values), atol=1e-12)
    assert_close(out.values, np.take_along_axis(spectra, out.bins, 1), atol=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 1", "--channels"),
        ("--channels all --spectrogram", "--spectrogram needs --frame"),
        ("--channels all -k 1 --window kaiser", "kaiser:BETA"),
        ("--channels all -k 1 --window kaiser:-1", "from 0 to 700"),
        ("--channels 4 -k 1", "4"),
        ("--channels 1 --columns 2 -k 1", "--channels picks"),
        (
            "--channels all -k 1 --peaks --window flattop --frame 8 --average",
            "keeps the Hann window",
        ),
        ("--channels all -k 1", "the samples of channel 2 must be finite"),
        ("--channels all -k 1 --frame 30", "the samples of channel 2 must be finite"),
    ],
)
def test_refusals(anyrank, options, message):
    signal = recording(100, 3)
    signal[95, 1] = np.nan
    assert message in anyrank.refuse("sfft", signal, options)


def test_a_spectrogram_that_will_not_fit(backend):
    with pytest.raises(ar.MachineError, match=r"the spectrogram will not fit: it needs 4\S* TB"):
        ar.sfft(np.zeros(2_000_000), frame=1_000_000, hop=1, spectrogram=True, backend=backend)
