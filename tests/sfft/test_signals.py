"""Signals as people have them: with times, gaps, and two channels."""

import datetime

import numpy as np
import pytest
import scipy.io.wavfile
from harness import assert_close, public_data
from test_sfft import assert_is_the_dense_answer

VALUES = np.cos(0.7 * np.arange(200)) + 0.01 * np.arange(200)


def write_log(command, times, values=VALUES, separator=","):
    rows = [f"{time}{separator}{value}" for time, value in zip(times, values, strict=True)]
    (command.folder / "log.csv").write_text(
        "\n".join(["# a logger", f"time{separator}level", *rows, ""])
    )
    return "sfft log.csv -k 3 --time-column time"


def dates(start, seconds, pattern):
    first = datetime.datetime.fromisoformat(start)
    return [pattern(first + datetime.timedelta(seconds=seconds * i)) for i in range(200)]


def over_a_change_of_clocks(time):
    hours = 1 if time < datetime.datetime(2024, 3, 31, 1, tzinfo=datetime.timezone.utc) else 2
    return time.astimezone(datetime.timezone(datetime.timedelta(hours=hours))).isoformat()


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("times", "rate"),
    [
        ([f"{i / 44100:.6f}" for i in range(200)], 44100),
        ([f"{i / 300:.3f}" for i in range(200)], 300),
        ([f"{990 + i / 7:g}" for i in range(200)], 7),
        ([1700000000000 + 20 * i for i in range(200)], 0.05),
        ([i * 1e-9 - 1e-7 for i in range(200)], 1e9),
        (dates("2024-02-01", 86400, lambda t: t.date()), 1 / 86400),
        (dates("2023-12-31T23:00", 60, lambda t: f"{t:%Y-%m-%d %H:%M}"), 1 / 60),
        (dates("2024-02-28", 3600, lambda t: f"{t:%Y/%m/%d %H:%M:%S}"), 1 / 3600),
        (dates("2024-01-01", 1 / 30, lambda t: t.isoformat(timespec="milliseconds") + "Z"), 30),
        (dates("2024-03-30T00:00+00:00", 900, over_a_change_of_clocks), 1 / 900),
    ],
)
def test_the_rate_comes_from_the_times(cpu, times, rate, ranks):
    out = cpu.run(write_log(cpu, times), ranks=ranks)
    assert_close(out.result["rate"], rate, rtol=1e-3)
    assert_is_the_dense_answer(out, VALUES, 3)


def test_times_in_a_binary_table_and_with_decimal_commas(anyrank):
    table = np.c_[VALUES, 5 + np.arange(200) / 3].astype(np.float32)
    assert_close(
        anyrank.run("sfft -k 1 --time-column 2", table, ranks=2).result["rate"], 3, rtol=1e-6
    )
    commas = ([f"{x:.3f}".replace(".", ",") for x in column] for column in table.T[::-1])
    assert_close(anyrank.run(write_log(anyrank, *commas, ";")).result["rate"], 3, rtol=1e-4)


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_gaps_are_interpolated(anyrank, ranks):
    kept = np.setdiff1d(np.arange(200), [3, 4, 5, 120, 198])
    empty = (kept > 30) & (kept < 118)
    command = write_log(anyrank, kept / 4, np.where(empty, "", VALUES[kept].astype(str)))
    out = anyrank.run(command, "--missing interpolate", ranks=ranks)
    filled = np.interp(np.arange(200), kept[~empty], VALUES[kept[~empty]])
    assert_is_the_dense_answer(out, filled, 3)
    assert out.result["rate"] == 4
    holes = np.where(np.isin(np.arange(200), kept[~empty]), VALUES * 1j, np.nan)
    out = anyrank.run("sfft -k 2 --band 0:1 --missing interpolate", holes, ranks=ranks)
    assert_close(out["values"], np.fft.fft(1j * filled)[out["bins"]], atol=1e-11)


def changed(row, value):
    return [value if i == row else f"{i / 10:.3f}" for i in range(200)]


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        (changed(67, "6.000"), "", "line 70: the time goes backwards"),
        (changed(150, "14.900"), "", "line 153: the time is that of"),
        (changed(150, "15.030"), "--missing interpolate", "line 153: the times step unevenly"),
        (changed(199, "20.100"), "", "line 202: the times step by 0.3"),
        (changed(199, "900"), "--missing interpolate", "is a time wrong"),
        (changed(9, "noon"), "", "line 12: 'noon' is neither"),
        ([f"{i + i * i / 5e4:.5f}" for i in range(200)], "", "drifted"),
        (dates("2024-01-02", 3600, lambda t: f"{t:%d/%m/%Y %H:%M}"), "", "line 3: dates like"),
        ([f"2023-02-{1 + i % 29:02}" for i in range(200)], "", "line 31: '2023-02-29' is neither"),
        (changed(0, "0"), "--rate 3", "not both"),
        (changed(0, "0"), "--average", "--average needs --frame"),
        (changed(0, "0"), "--iq level", "two different columns"),
    ],
)
def test_bad_input(cpu, times, options, words, ranks):
    assert words in cpu.refuse(write_log(cpu, times), options, ranks=ranks)


@pytest.mark.parametrize(("row", "line"), [(0, 3), (199, 202)])
def test_a_gap_at_either_end(cpu, row, line):
    values = np.where(np.arange(200) == row, np.nan, VALUES)
    command = write_log(cpu, range(200), values)
    assert f"line {line}: a gap at one end" in cpu.refuse(command, "--missing interpolate", ranks=3)
    assert "gap at one end" in cpu.refuse("sfft -k 1 --missing interpolate", values, ranks=3)


@pytest.mark.parametrize("ranks", [1, 3])
def test_two_columns_or_channels_as_one_complex_signal(anyrank, ranks):
    table = np.random.default_rng(0).normal(size=(9000, 3)).astype(np.float32) / 8
    scipy.io.wavfile.write(anyrank.folder / "radio.wav", 8000, table)
    for source in (anyrank.save(table), "radio.wav"):
        out = anyrank.run("sfft -k 4 --iq 3,1 --center 1e6", source, ranks=ranks)
        assert_is_the_dense_answer(out, table[:, 2] + 1j * table[:, 0], 4)
    assert_close(out["frequencies"], 1e6 + np.fft.fftfreq(9000, 1 / 8000)[out["bins"]], rtol=1e-15)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_lunar_tide(anyrank, ranks):
    words = "--columns 2 --time-column 1 --peaks --band 1.5:2.5 -k 1"
    out = anyrank.run("sfft", public_data("signals/HNL2010.asc"), words, ranks=ranks)
    assert_close(out["frequencies"], [24 / 12.4206], atol=2e-4)


def test_a_dated_row_without_a_value_is_no_title(cpu):
    command = write_log(cpu, dates("2024-02-01", 60, str), ["", *VALUES[1:]])
    assert "line 3" in cpu.refuse(command)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("separator", "gap"), [(",", ""), (";", ""), ("\t", ""), (",", "NA"), (" ", "NA")]
)
def test_a_dated_log_that_is_mostly_gaps(cpu, separator, gap, header):
    kept = np.r_[:20, 195:200]
    times = dates("2024-02-01", 60, datetime.datetime.isoformat)
    rows = [(time, str(VALUES[i]) if i in kept else gap) for i, time in enumerate(times)]
    lines = [("time", "level")] * header + rows
    (cpu.folder / "log.csv").write_text("".join(separator.join(line) + "\n" for line in lines))
    out = cpu.run("sfft log.csv -k 3 --time-column 1 --missing interpolate", ranks=3)
    assert_is_the_dense_answer(out, np.interp(np.arange(200), kept, VALUES[kept]), 3)


@pytest.mark.parametrize(
    ("separator", "mark", "form"),
    [
        (";", ".", "2.{:03},25"),
        ("\t", ".", "2.{:03},25"),
        (";", " ", "2 {:03},25"),
        (",", ",", '"2,{:03}.25"'),
    ],
)
def test_a_dated_log_whose_only_numbers_are_grouped(cpu, separator, mark, form):
    times = dates("2024-02-01", 86400, lambda t: t.date())
    write_log(cpu, times, [form.format(i) for i in range(200)], separator)
    assert "line 3, column 2" in cpu.refuse("convert log.csv -o log.npy")
    assert_close(cpu.read(f"log.csv --thousands '{mark}'").ravel(), 2000.25 + np.arange(200))
