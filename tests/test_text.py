"""Tables as people and spreadsheets save them, and Matrix Market."""

import gzip

import numpy as np
import pandas
import pytest
import scipy.io
import scipy.sparse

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
    ],
    ids=range(14),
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
        ('a,x\nb,1\n"c\nd",2\ne,3\nf,4\n', "quote open"),
        ('a,x\n"b\nc",1\nd,2\ne,3\nf,4\n', "line 2 leaves a quote open"),
        ("only,words\n", "no rows of numbers"),
    ],
)
def test_what_is_ambiguous_or_bad_is_named(cpu, text, cause):
    assert cause in cpu.refuse("norm", write(cpu, text), ranks=3)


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
