"""Tables that any person reads in one way, and those that could be read in two."""

import itertools

import numpy as np
import pandas
import pytest
from harness import assert_equal

on_uneven_ranks = pytest.mark.parametrize("ranks", [1, 3])


def write(command, text, name="table.csv"):
    (command.folder / name).write_text(text.replace(" / ", "\n") + "\n")
    return name


def labels_of(command, *arguments, **how):
    command.run("kmeans", *arguments, "--labels-out labels.csv", **how)
    return pandas.read_csv(command.folder / "labels.csv", dtype=str, keep_default_na=False)


@on_uneven_ranks
@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("item,x,y / a,1,2 / b,3,4 / Total,4,6", [[1, 2], [3, 4]], "line 4"),
        ("item;x / a;1,5 / b;3,25 / Summe:;4,75", [[1.5], [3.25]], "line 4"),
        ("year,x / 2019,1 / 2020,2 / Grand Total,3", [[2019, 1], [2020, 2]], "line 4"),
        ("item,x,y / a,1,2 / b,3,5 / Average,2,3.5", [[1, 2], [3, 5]], "line 4"),
        ("item,x / a,1 / b,2 / Summer,3", [[1], [2], [3]], ""),
        ("film,x / a,1 / b,2 / Total Recall,7", [[1], [2], [7]], ""),
        ("w,x / 1.5 mm,2 / 2.5 mm,3", [[1.5, 2], [2.5, 3]], ""),
        ("w,m / 1e-3m,2 kg / 2.5m,3 kg", [[1e-3, 2], [2.5, 3]], ""),
        ("t;x / -1,5 °C;2 / 2,5 °C;3", [[-1.5, 2], [2.5, 3]], ""),
        ("x,y / 1,2 / #3,4 / # 5,6 / 7,8", [[1, 2], [7, 8]], ""),
        ("x,y / 1,2 / , / 3,5", [[1, 2], [3, 5]], "line 3"),
        ("12,34 / 56,78", [[12, 34], [56, 78]], "two whole numbers"),
    ],
)
def test_what_any_person_would_read(cpu, text, expected, note, ranks):
    out = cpu.run("convert", write(cpu, text), ranks=ranks)
    assert_equal(out["data"], expected)
    assert note in out.stderr and not out.report["warnings"]


@on_uneven_ranks
@pytest.mark.parametrize(
    ("text", "named", "option", "settled"),
    [
        (
            "a;b / 1.200;3 / 2.500;4 / 950;5",
            "--thousands",
            "--thousands .",
            [[1200, 3], [2500, 4], [950, 5]],
        ),
        (
            "a;b / 1.200;3.125 / 2.500;4.250",
            "--thousands",
            "--thousands ,",
            [[1.2, 3.125], [2.5, 4.25]],
        ),
        ("2019,2020,2021 / 0.5,0.25,0.75", "--header", "--header yes", [[0.5, 0.25, 0.75]]),
        (
            "400,450,500 / 0.5,0.25,0.75",
            "--header",
            "--header no",
            [[400, 450, 500], [0.5, 0.25, 0.75]],
        ),
        ("land,2019,2020 / A,5,6 / B,7,9", "--header", "--header yes", [[5, 6], [7, 9]]),
        ("\uff11\uff0e\uff15 / 2.25 / 0.5", "--header", "--header yes", [[2.25], [0.5]]),
        ("w,x / 1.5 mm,2 / 2.5 cm,3", "unit", "--exclude w", [[2], [3]]),
        ("w,x / 1.5 mm,2 / 2.5,3", "unit", "--columns x", [[2], [3]]),
        ("1,2 / 3,4 / 5,6 / 9,12", "--rows", "--rows :-1", [[1, 2], [3, 4], [5, 6]]),
        ("1,2 / 3,4 / 5,6 / 9,12", "--rows", "--rows :", [[1, 2], [3, 4], [5, 6], [9, 12]]),
        ("k,x / a,1 / Subtotal,1 / b,2 / Total,3", "--rows", "--rows 0:3:2", [[1], [2]]),
        ("id,x / 9007199254740993,1", "2^53", "--exclude id", [[1]]),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(cpu, text, named, option, settled, ranks):
    assert named in cpu.refuse("convert -o out.h5", write(cpu, text), ranks=ranks)
    assert_equal(cpu.read("table.csv", option, ranks=ranks), settled)


@on_uneven_ranks
def test_a_row_of_totals_goes_from_ids_and_weights_too(cpu, ranks):
    name = write(cpu, "item,w,x / a,1,2 / b,3,4 / c,1,9 / Total,5,15")
    assert list(labels_of(cpu, name, "-k 2 --id item --weight-column w", ranks=ranks).id) == list(
        "abc"
    )
    for rows, expected in (":-1", [2, 4, 9]), ("::-1", [9, 4, 2]), (":", [2, 4, 9, 15]):
        assert (
            cpu.read(name, f"--columns x --rows={rows}", ranks=ranks).ravel().tolist() == expected
        )


def test_files_in_other_units_are_not_joined(cpu):
    names = write(cpu, "w,x / 1 mm,2", "a.csv"), write(cpu, "w,x / 1 cm,2", "b.csv")
    assert "other units" in cpu.refuse("convert -o out.h5", *names, ranks=3)


@on_uneven_ranks
def test_an_empty_line_in_a_signal_may_be_a_sample(cpu, ranks):
    name = write(cpu, "v / 1 / 2 /  / 4 / 5 / 7")
    assert "line 4 is empty" in cpu.refuse("sfft -k 1", name, ranks=ranks)
    assert cpu.run("sfft -k 1 --missing interpolate", name, ranks=ranks).report["shape"] == [6]
    assert cpu.run("sfft -k 1 --rows :", name, ranks=ranks).report["shape"] == [5]
    spaced = write(cpu, "v /  / 1 /  / 2 /  / 4 /  / 8")
    assert cpu.run("sfft -k 1", spaced, ranks=ranks).report["shape"] == [4]


def test_a_right_side_with_commas_is_not_guessed(cpu):
    name = write(cpu, "12,34 / 56,78")
    assert "--thousands" in cpu.refuse("solve", np.eye(2), "--rhs", name)
    assert cpu.run("solve", np.eye(2), "--rhs", name, "--thousands .")["x"].tolist() == [
        12.34,
        56.78,
    ]


@on_uneven_ranks
@pytest.mark.parametrize("name", ["id", "CustomerID", "user_id", "No"])
@pytest.mark.parametrize("form", ["csv", "npy", "h5"])
def test_a_column_of_ids_is_no_feature(cpu, name, form, ranks):
    frame = pandas.DataFrame({name: np.arange(1, 41), "x": np.arange(40) % 2 * 1.5})
    frame.to_csv(cpu.folder / "a.csv", index=False)
    np.save(cpu.folder / "a.npy", frame.to_records(index=False))
    cpu.run("convert a.csv", output="a.h5")
    out = cpu.run(f"kmeans a.{form} -k 2 --init first", ranks=ranks)
    assert_equal(out["labels"], np.arange(40) % 2)
    assert f"({name}), which numbers the rows" in out.stderr and not out.report["warnings"]
    assert cpu.run(f"kmeans a.{form} -k 2 --columns 1-2", ranks=ranks).result["columns"] == [
        name,
        "x",
    ]


@pytest.mark.parametrize("text", ["Id,x / 0.5,1 / 1.5,2", "acid,x / 1,1 / 2,2", "n,x / 7,1 / 3,2"])
def test_a_quantity_with_a_name_like_an_id_stays(cpu, text):
    assert cpu.run("kmeans -k 1", write(cpu, text)).report["shape"] == [2, 2]


@on_uneven_ranks
def test_ids_that_start_like_comments(cpu, ranks):
    name = write(cpu, "id,x,y / A1,1,2 / #B2,3,4 / 103,5,7 / %D4,9,1")
    assert list(labels_of(cpu, name, "-k 2 --id id", ranks=ranks).id) == ["A1", "#B2", "103", "%D4"]


@on_uneven_ranks
@pytest.mark.parametrize(("first", "dtype"), [(2**60, "i8"), (-(2**62), ">i8"), (2**64 - 9, "u8")])
def test_ids_keep_every_digit(anyrank, first, dtype, ranks):
    records = np.array([(first + i, i / 2) for i in range(3)], [("id", dtype), ("x", "f8")])
    np.save(anyrank.folder / "a.npy", records)
    ids = labels_of(anyrank, "a.npy -k 2 --id id", ranks=ranks).id
    assert list(ids) == [str(first + i) for i in range(3)]
    assert "2^53" in anyrank.refuse("convert a.npy -o a.h5", ranks=ranks)


@on_uneven_ranks
def test_ids_of_any_length_follow_their_rows_across_files(anyrank, ranks):
    rng = np.random.default_rng(0)
    ids = [f'r"{i},' + "x" * int(rng.choice([0, 3, 900])) for i in range(60)]
    frame = pandas.DataFrame({"id": ids, "x": rng.random(60)})
    frame[:7].to_csv(anyrank.folder / "a1.csv", index=False)
    frame[7:].to_csv(anyrank.folder / "a2.csv", index=False)
    found = labels_of(anyrank, "a*.csv -k 2 --id id --rows=50:3:-2", ranks=ranks)
    assert list(found.id) == ids[50:3:-2]


@on_uneven_ranks
def test_rows_are_numbered_as_in_the_input(anyrank, ranks):
    points = anyrank.save(np.arange(10.0)[:, None] ** 2)
    for rows, expected in ("2:", range(2, 10)), ("8:1:-3", [8, 5, 2]):
        found = labels_of(anyrank, points, f"-k 2 --rows {rows}", ranks=ranks)
        assert list(map(int, found.row)) == list(expected)
    assert anyrank.run("kmeans", points, "-k 1 --rows 7: --exemplars", ranks=ranks)[
        "exemplars"
    ] == [8]


@pytest.mark.parametrize("seed", range(6))
def test_pandas_files_with_cells_of_several_lines(cpu, seed):
    rng = np.random.default_rng(seed)
    words = ["a", "b c", "12", "x, y", 'say "hi"', "#1", "", "5 mm", "a;b", "3.5", "N/A"]
    for rows, ending in itertools.product([2, 5, 40, 300], ["\n", "\r\n"]):
        frame = pandas.DataFrame(
            rng.normal(size=(rows, rng.integers(1, 4))).round(rng.choice([2, 9]))
        )
        frame.columns, numbers = list("xyz")[: frame.shape[1]], frame.to_numpy()
        notes = ["text" if rng.random() < 0.1 else None for _ in range(rows)]
        notes[0] = "\n".join(["first " + rng.choice(words), rng.choice(words)])
        frame.insert(rng.integers(frame.shape[1] + 1), "note", notes)
        frame.to_csv(
            cpu.folder / "a.csv", index=False, lineterminator=ending, sep=rng.choice(list(",,;\t"))
        )
        assert_equal(cpu.read("a.csv", ranks=int(rng.choice([1, 3]))), numbers)
