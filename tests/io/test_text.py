"""Tables as people and spreadsheets save them, and Matrix Market."""

import gzip
import os

import numpy as np
import pandas
import pytest
import scipy.io
import scipy.sparse
from harness import assert_equal

CLEAN = [[1.5, -2], [3, 4000], [0.25, 6]]


def write(command, text, name="table.csv"):
    (command.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n3,4000\n.25,6",
        "\ufeffx,y\r\n1.5,-2\r\n3,4e3\r\n0.25,6\r\n\r\n",
        "x,y\r1.5,-2\r3,4e3\r0.25,6\r",
        'Run 3 of 2024,\n,\n"width, mm","a ""b"""\n"1.5", -2\n,\n3 ,+4000\n0.25,6\n',
        "sep=;\nx;y\n1,5;-2\n3;4000,0\n0,25;6\n;\n",
        "1,5\t-2\n3\t4000\n0,25\t6\n",
        "1,5 -2\n3,0 4000\n0,25 6\n",
        '"1,5",-2\n3,4000\n"0,25",6\n',
        "# made by hand\n% really\n  1.5   -2\n3\t\t4.0D+03 # a remark\n 2.5d-1 6\n",
        "name,x,when,y,\nAda,1.5,2024-01-02,-2,\nBo,3,2024-01-03,4000,\nCy,0.25,2024-01-04,6,\n",
        '"x" "y"\n"a b" 1.5 \u22122\n"c" 3 4000\n"d" 0.25 6\n',
        "x,y\nmm,kg\n1.5,-2\n3,4000\n0.25,6\n",
        b"Gr\xf6\xdfe;y\n1,5;-2\n3;4000\n0,25;6\n",
        gzip.compress(b"x,y\n1.5,-2\n3,4000\n0.25,6\n"),
        "tag,x,y\nA,1.5,-2\n#7,3,4000\n# a, remark, here\nB,0.25,6\n",
        "colour x y\n#f00 1.5 -2\n#0f0 3 4000\n#00f 0.25 6\n",
        "x,y\n1.5,-2\n#9,9\n3,4000\n0.25,6\n",
        ",x,y\n0,1.5,-2\n1,3,4000\n2,0.25,6\n",
        ",0,1\n0,1.5,-2\n1,3,4000\n2,0.25,6\n",
        '"x" "y"\n"1" 1.5 -2\n"2" 3 4000\n"3" 0.25 6\n',
        'note,x,"y\n(mm)"\n"a\n7,8,9\n\n# ""b"",\n1,2,3\n4,5,6",1.5,-2\n5" pipe,3,4000\n"\n",0.25,6\n',
    ],
    ids=range(21),
)
@pytest.mark.parametrize("ranks", [1, 4])
def test_same_numbers_as_a_clean_file(cpu, text, ranks):
    assert cpu.read(write(cpu, text), ranks=ranks).tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n3,\n5,6\n", "line 3, column 2 (y): '' is empty"),
        ("1,2\n3,4\n5,6\n7,oops\n8,9\n", "line 4, column 2: 'oops'"),
        ("1,NA\n3,4\n5,6\n", "line 1, column 2"),
        ("id,2019\n3,4\n5,6\n", "--header"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "--header"),
        ("x,y\n1,2\n#N/A,4\n5,6\n", "line 3, column 1"),
        ("1 2\n3 4\n5\n6 7\n8 9\n", "line 3 has 1 cells"),
        ("1.5,2\n3,4\n5,6,7\n8,9\n1,2\n", "line 3 has a cell in column 3"),
        ('x,y\n1,"1,234"\n2,"5,678"\n', "thousands"),
        ("x;y\n1.234;2,5\n3;4\n", "one decimal mark"),
        ("x,y\n1,12%\n2,13%\n", "not a plain number"),
        ('a,x\nb,1\n"c,2\nd,2\ne,3\nf,4\n', "line 3 leaves a quote open"),
        ('a,x\nb,1\n"c,2\n"d",2\ne,3\nf,4\n', "leaves a quote open"),
        ('v\n1\n""\n3\n', "line 3, column 1 (v): '' is empty: a missing value"),
        ("only,words\n", "no rows of numbers"),
    ],
)
def test_what_is_ambiguous_or_bad_is_named(cpu, text, cause):
    assert cause in cpu.refuse("norm", write(cpu, text), ranks=3)


def test_a_line_of_separators_is_a_row_of_gaps_only_where_gaps_are_welcome(cpu):
    name = write(cpu, "x,y\n1,2\n,\n3,4\n,\n")
    assert "skipping line 3" in cpu.run("convert", name, ranks=3).stderr
    assert_equal(cpu.read(name, "--missing nan --strict", ranks=2), [[1, 2], [np.nan] * 2, [3, 4]])


@pytest.mark.parametrize(
    ("mark", "text"),
    [
        (",", 'a,b\n"1,200",-0.5\n"-1,234,567.5",950\n'),
        (".", "a;b\n1.200;-0,5\n-1.234.567,5;950\n"),
        ("' '", "a;b\n1 200;-0,5\n-1 234 567,5;950\n"),
    ],
)
def test_grouped_digits(cpu, mark, text):
    assert cpu.read(write(cpu, text), "--strict --thousands", mark).tolist() == [
        [1200, -0.5],
        [-1234567.5, 950],
    ]


def test_a_group_of_the_wrong_length_is_refused(cpu):
    assert "line 3" in cpu.refuse("norm", write(cpu, "a;b\n1.200;3\n2.50;4\n"), "--thousands .")


def test_missing_cells_are_kept_on_request(cpu):
    name = write(cpu, 'a,b,c\n1,,3\nNA,"",null\nN/A,5,NaN\n7,8,9\n')
    assert "--missing nan" in cpu.refuse("convert", name, "-o out.h5")
    expected = [[1, np.nan, 3], [np.nan] * 3, [np.nan, 5, np.nan], [7, 8, 9]]
    assert_equal(cpu.read(name, "--missing nan", ranks=3), expected)


@pytest.mark.parametrize("seed", range(40))
def test_no_row_is_lost_however_many_gaps_it_has(cpu, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(random.choice([30, 300]), random.integers(1, 4))).round(2)
    gaps = random.random(values.shape) < random.choice([0.1, 0.7, 0.95])
    gaps[: random.integers(4)], gaps[random.integers(5, 30)] = True, False
    values[gaps] = np.nan
    table = pandas.DataFrame(values).add_prefix("x")
    names = random.choice(["Ann Lee", "Bo", "Roe, Jo"], len(values))
    table.insert(int(random.integers(values.shape[1] + 1)), "name", names)
    style = {"sep": ",;\t|"[seed % 4], "na_rep": random.choice(["", "", "NA"])}
    table.to_csv(cpu.folder / "table.csv", index=False, **style)
    read = cpu.read("table.csv --missing nan --strict", ranks=1 + seed % 3)
    assert_equal(read.reshape(len(read), -1), values)


def test_a_first_row_of_gaps_is_not_taken_for_a_title(cpu):
    assert "line 2, column 2" in cpu.refuse("norm", write(cpu, "name,x,y\nAda,,\nBo,3,4\nCy,5,6\n"))
    assert "a row with gaps" in cpu.refuse(
        "convert --missing nan -o a.h5", write(cpu, "Ada,,\nBo,3,4\nCy,5,6\n")
    )
    assert_equal(cpu.read("table.csv --missing nan --header no"), [[np.nan] * 2, [3, 4], [5, 6]])


def test_one_column_with_decimal_commas_and_a_gap(cpu):
    read = cpu.read(write(cpu, "x\n1,5\n2,25\n3,5\nNA\n4,5\n"), "--missing nan")
    assert_equal(read.ravel(), [1.5, 2.25, 3.5, np.nan, 4.5])


def test_a_quote_within_a_name(cpu):
    assert cpu.read(write(cpu, 'x,"a ""b"""\n1,2\n'), """--columns 'a "b"'""").tolist() == [[2]]


@pytest.mark.parametrize("ranks", [2, 5])
def test_cells_that_span_lines_and_ranks(cpu, ranks):
    rng = np.random.default_rng(ranks)
    notes = ["".join(rng.choice(list('a1,"\n#'), rng.integers(1, 99))) + "z" for _ in range(12)]
    frame = pandas.DataFrame({"x": np.arange(12.5, 0, -1.1), "note": notes, "y": range(12)})
    frame.to_csv(cpu.folder / "a.csv", index=False)
    assert_equal(cpu.read("a.csv --columns x,y", ranks=ranks), frame[["x", "y"]])


def test_threads_share_a_long_table(cpu):
    values = np.random.default_rng(0).random((30000, 3))
    np.savetxt(cpu.folder / "a.txt", values)
    assert_equal(cpu.read("a.txt --threads 3 --rows 5::7", ranks=2), values[5::7])
    with open(cpu.folder / "a.txt", "a") as file:
        file.write("1 x 2\n")
    assert "line 30001, column 2" in cpu.refuse("norm a.txt --threads 3")


def test_names_and_cells_are_shown_escaped(cpu):
    name = os.fsdecode(b"\x1b[31m\xff.csv")
    write(cpu, "1,2\n3,4\n", name)
    assert cpu.run("norm", cpu.folder / name).report["input"].endswith("\\x1b[31m\\xff.csv")
    assert (
        "\x1b"
        not in cpu.execute("convert", cpu.folder / name, "-o", cpu.folder / f"{name}.h5").stdout
    )
    assert "'\\x1b[2J'" in cpu.refuse("norm", write(cpu, "1,2\n3,4\n5,\x1b[2J\n7,8\n9,1\n"))


@pytest.mark.parametrize(
    "body", ["array real general\n3\n1\n0\n3\n", "coordinate real general\n3 2\n3 3\n1 1\n"]
)
def test_a_matrix_market_vector(cpu, body):
    assert cpu.read(write(cpu, "%%MatrixMarket vector " + body), ranks=2).tolist() == [1, 0, 3]


def test_threads_share_a_shuffled_matrix(cpu):
    lower = scipy.sparse.tril(scipy.sparse.random_array((400, 400), density=0.5, rng=0))
    scipy.io.mmwrite(cpu.folder / "a.mtx", lower + lower.T, symmetry="symmetric")
    lines = (cpu.folder / "a.mtx").read_text().splitlines(keepends=True)
    write(cpu, "".join([*lines[:3], *np.random.default_rng(0).permutation(lines[3:])]), "a.mtx")
    assert_equal(cpu.read("a.mtx --threads 3", ranks=2), (lower + lower.T).toarray())


def test_a_doubtful_header_can_be_settled(cpu):
    name = write(cpu, "0,1\n1.5,2.5\n3.5,4.5\n")
    assert len(cpu.read(name, "--header yes")) == 2
    assert len(cpu.read(name, "--header no")) == 3


def test_one_column_with_decimal_commas(cpu):
    assert cpu.read(write(cpu, "level\n1,5\n2,25\n")).tolist() == [[1.5], [2.25]]
    assert cpu.read(write(cpu, "1,5\n2,05\n")).tolist() == [[1.5], [2.05]]
    out = cpu.run("convert", write(cpu, "1,5\n2,25\n"))
    assert (out["data"].tolist(), "decimal" in out.stderr) == ([[1, 5], [2, 25]], True)


def test_columns_by_name_and_rows_that_are_left_out(cpu):
    out = cpu.run(
        "convert",
        write(cpu, "id,a,b,c\n1,2,?,4\n5,6,7,8\nsum,8,,12\n"),
        "--exclude id,b --rows :-1",
        ranks=2,
    )
    assert out["data"].tolist() == [[2, 4], [6, 8]]
    assert "using columns 2 (a), 4 (c) of 4" in out.stderr


@pytest.mark.parametrize(
    "style",
    [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "float_format": "%.18e"}, {"quoting": 1}],
)
def test_pandas_tables_are_read_exactly(anyrank, style):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9000, 4)) * 10.0 ** rng.integers(-30, 30, size=(9000, 4))
    pandas.DataFrame(values, columns=list("abcd")).to_csv(
        anyrank.folder / "a.csv.gz", index=False, **style
    )
    assert np.array_equal(anyrank.read("a.csv.gz", ranks=3), values)


def test_a_row_is_a_vector_too(cpu):
    assert cpu.run("sfft", write(cpu, "1.0 1 1 1\n"), "-k 1", ranks=3)["values"].tolist() == [4]


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_limit_on_a_line(cpu, ranks):
    assert "limit" in cpu.refuse("norm", write(cpu, "1 2\n" * 5 + "3 " * 9_000_000), ranks=ranks)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_matrix_market(cpu, sparse, symmetry):
    square = np.random.default_rng(0).integers(-3, 4, (7, 7)) * (
        1 + 2j if symmetry == "hermitian" else 1
    )
    matrix = {"general": square[:, :5], "skew-symmetric": square - square.T}.get(
        symmetry, square + square.conj().T
    )
    scipy.io.mmwrite(
        cpu.folder / "a.mtx",
        scipy.sparse.coo_array(matrix) if sparse else matrix,
        symmetry=symmetry,
    )
    assert np.array_equal(cpu.read("a.mtx", ranks=4), matrix)


def test_a_pattern_with_duplicates(anyrank):
    text = b"%%MatrixMarket matrix coordinate pattern general\r\n%\r\n\r\n2 2 4\r\n2 2\r\n1 2\r\n2 2\r\n1 1\r\n"
    name = write(anyrank, gzip.compress(text), "a.mtx.gz")
    assert anyrank.read(name, ranks=3).tolist() == [[1, 1], [0, 2]]
    assert anyrank.run("norm", name, ranks=3).result["fro"] == 6**0.5


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("2 2 2\n1 1 1\n3 1 1\n", "line 4 ('3 1 1') lies outside"),
        ("2 2 1\n1 1 x\n", "line 3"),
        ("2 2 999999999999\n1 1 1\n", "truncated"),
        ("2 x\n", "line 2 must give"),
    ],
)
def test_bad_matrix_market(cpu, body, cause):
    assert cause in cpu.refuse(
        "solve",
        write(cpu, "%%MatrixMarket matrix coordinate real general\n" + body, "a.mtx"),
        ranks=3,
    )
