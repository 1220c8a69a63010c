import csv
import io
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from producers.base.errors import BluewatchError
from producers.tables import stream

CLEAN = "mmsi,p_value,truth\n007,0.25,0\n008,0.0001,1\n009,1,0\n"
P = [0.25, 0.0001, 1.0]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "quoted decimal commas": 'mmsi,p,truth\n007,"0,25",0\n008,"1,0E-4",1\n009,1,0\n',
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": " mmsi     p truth\n  007  0.25     0\n  008 1e-04     1\n  009     1     0\n",
    "space after commas": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "title": "P values\n\n" + CLEAN,
    "padded title": "P-values;;\nExported;2024-01-01;\n;;\n" + SEMICOLONS + ";;\n;;\n",
    "metadata": "Column,p_value\nRows,3\n" + CLEAN,
    "hint for excel": "sep=;\n" + SEMICOLONS,
    "comments": "# made today\n# " + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("0\n", "0\n\n,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("0\n", "0,\n").replace("1\n", "1,\n"),
    "pandas index": ",mmsi,p,truth\n0,007,0.25,False\n1,008,0.0001,True\n2,009,1.0,False\n",
    "r write.csv": '"","mmsi","p","truth"\n"1","007",0.25,FALSE\n"2","008",1e-04,TRUE\n'
    '"3","009",1,FALSE\n',
    "r write.table": '"mmsi" "p" "truth"\n"1" "007" 0.25 0\n"2" "008" 1e-04 1\n"3" "009" 1 0\n',
    "joined files": CLEAN.replace("008", "mmsi,p_value,truth\n008"),
    "percentages": "mmsi,p,truth\n007,25%,no\n008,0.01 %,yes\n009,100%,no\n",
    "typeset numbers": "mmsi,p,truth\n007,.25,0.0\n008,1e\u22124,1.0\n009,\xa01,0.0\n",
    "omitted last field": "mmsi,p,truth,note\n007,0.25,0\n008,0.0001,1,look\n009,1,0\n",
    "other bytes in unused column": b"mmsi,p,truth,n\n007,0.25,0,\xe6\n008,0.0001,1,\n009,1,0,\n",
}
LISTS = {
    "bare": "0.25\n0.0001\n1\n",
    "decimal commas": "0,25\n0,0001\n1\n",
    "named, decimal commas": "p\n0,25\n0,0001\n1\n",
    "two words": "P value\n0.25\n0.0001\n1\n",
    "titled": "Results of the trial\n\n0.25\n0.0001\n1\n",
    "trailing commas": "0.25,\n0.0001,\n1,\n",
    "one line": "0.25, 1e-4, 1",
    "r vector": '"","x"\n"1",0.25\n"2",1e-04\n"3",1\n',
    "r row names": '"p"\n"1" 0.25\n"2" 1e-04\n"3" 1\n',
    "pandas series": ",0\n0,0.25\n1,0.0001\n2,1.0\n",
    "pandas frame": ",p\n0,0.25\n1,0.0001\n2,1.0\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(recorded, content):
    found = recorded(content)
    assert (found.p, found.truth, found.invalid) == (P, [0, 1, 0], [])
    assert found.vessel_id == ["007", "008", "009"]


@pytest.mark.parametrize("content", LISTS.values(), ids=LISTS)
def test_a_list_of_numbers(recorded, content):
    found = recorded(content)
    assert (found.p, found.invalid) == (P, [])


@pytest.mark.parametrize("name", ["p", "P", "pval", "PValue", "pvalues", "P-value", "p.value"])
def test_usual_names(recorded, name):
    found = recorded(f"Date,padj,{name},Label,ID\n2020-01-02,1,0.5,1,b\n2020-01-01,1,0.2,0,a\n")
    assert (found.p, found.truth, found.id) == ([0.5, 0.2], [1, 0], ["b", "a"])
    assert found.time == ["2020-01-02", "2020-01-01"]


def test_columns_by_name_by_number_and_left_out(recorded):
    content = "a,b,p,truth\nx,0.1,0.9,1\n"
    found = recorded(content, p_column="B", vessel_column="1", truth_column="none")
    assert (found.p, found.vessel_id, found.truth) == ([0.1], ["x"], [-1])
    assert recorded(content, p_column="2").p == [0.1]
    assert recorded("1,0.5\n2,0.7\n", p_column="2").p == [0.5, 0.7]
    assert recorded("0\n0.5\n", p_column="1").p == [0.0, 0.5]
    assert recorded("0\n0.5\n", p_column="0").p == [0.5]


@pytest.mark.parametrize(
    ("tail", "expected"),
    [("upper", [0.025, 0.975]), ("lower", [0.975, 0.025]), ("both", [0.05, 0.05])],
)
def test_z_scores(recorded, tail, expected):
    found = recorded("id;z\na;1,959964\nb;-1,959964\nc;NA\n", z_column="z", z_tail=tail)
    assert found.p == pytest.approx(expected, abs=1e-8)
    assert found.lines == [4]


def test_unusable_rows_are_reported_with_their_lines(recorded):
    rows = ["a,NA", "", "b,<0.001", "c,0.5", "d,1.7", "e,", "f,-0.1", "g,nan", "h,0,05", "i"]
    found = recorded("\n".join(["Title", "id,pval", *rows, '"j\nk",0.25', "l,inf", "Total,0.75"]))
    assert (found.p, found.id) == ([0.5, 0.25], ["c", "j\nk"])
    assert found.lines == [3, 5, 7, 8, 9, 10, 11, 12, 15, 16]
    assert found.invalid[1:4] == [
        (5, "pval '<0.001' is not a number"),
        (7, "pval '1.7' is not between 0 and 1"),
        (8, "pval is missing"),
    ]


@pytest.mark.parametrize("first", ["NA", "<0.001", "1.7"])
@pytest.mark.parametrize("header", ["", "p\n"])
def test_an_unusable_first_value_is_not_taken_for_a_header(recorded, header, first):
    found = recorded(f"{header}{first}\n0.5\n0.25\n")
    assert (found.p, found.lines) == ([0.5, 0.25], [1 + bool(header)])


def test_one_odd_row_is_not_taken_for_row_names(recorded):
    found = recorded("p\nabout 0.1\n0.5\n0.25\n")
    assert (found.p, found.lines) == ([0.5, 0.25], [2])


def test_a_row_that_lacks_a_field_is_not_shifted(recorded):
    found = recorded("time,mmsi,p,truth\nt,a,0.5,0\nt,0.5,0\n")
    assert (found.p, found.lines) == ([0.5], [3])


def test_a_stray_quote_costs_one_row(recorded):
    found = recorded('id,p\n5" gun,0.1\n"open,0.2\n' + "x,0.5\n" * 300)
    assert (found.p, found.lines) == ([0.1] + [0.5] * 300, [3])


def test_a_label_is_truth_only_if_it_looks_like_it(recorded):
    assert recorded("p,label\n0.1,cargo\n0.2,1\n").truth == [-1, -1]
    found = recorded("p,truth\n0.1,maybe\n0.2,NA\n0.3,alternative\n0.4,null\n")
    assert (found.truth, found.lines) == ([-1, 1, 0], [2])


def test_overlong_text_makes_its_row_invalid(recorded):
    found = recorded(f"id,p\n{'é' * 256},0.1\n{'é' * 257},0.2\n")
    assert (found.p, found.lines) == ([0.1], [3])
    assert len(found.invalid[0][1]) < 100


def test_a_named_encoding(recorded):
    assert recorded("vessel,p\nÆrø,0.5\n".encode("cp1252"), encoding="cp1252").vessel_id == ["Ærø"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("p_value\n", {}, "no usable p-value"),
        ("id,p\na,NA\n", {}, "Line 2: p 'NA' is not a number"),
        ("id,p\n1,0,05\n2,0,0001\n", {}, "3 field"),
        ("id,score\na,0.5\n", {}, "'id', 'score'. Name it with --p-column"),
        ("score\n0.5\n0.7\n", {}, "'score'. Name it with --p-column"),
        ("p,pval\n0.5,0.6\n", {}, "could each hold"),
        ("1,0.5\n2,0.7\n", {}, "no header"),
        ("0\n0.5\n0.7\n", {}, "header that pandas writes"),
        (CLEAN, {"p_column": "q"}, "no column 'q'"),
        (CLEAN, {"time_column": "when"}, "no column 'when'"),
        (CLEAN, {"p_column": "a", "z_column": "b"}, "only one of"),
        (CLEAN, {"encoding": "klingon"}, "not known"),
        (CLEAN + "p_value,truth,mmsi\n0.5,0,1\n", {}, "line 5 starts a table with other columns"),
        (b"vessel,p\na,0.5\n\xc6r\xf8,0.5\n", {}, "line 3 is not UTF-8"),
        (b"PK\x03\x04 and so on", {}, "workbook"),
        (b"\x89HDF\r\n\x1a\n\0\0\0", {}, "neither text nor Parquet"),
    ],
)
def test_what_cannot_be_read_names_the_cause(recorded, content, options, message):
    with pytest.raises(BluewatchError, match=message):
        recorded(content, **options)


NAMES = st.text('ab ,;"\né#', min_size=1, max_size=6).filter(lambda text: text == text.strip())
ROWS = st.lists(st.tuples(NAMES, st.none() | st.floats(0, 1)), max_size=25)


@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    chunk=st.integers(1, 200),
)
@example(rows=[("a \n b", 0.5), ("a", None)], delimiter=",", end="\n", chunk=3)
@settings(max_examples=200)
def test_rows_and_lines_survive_any_chunking(recorded, rows, delimiter, end, chunk):
    rows = [("first", 0.5), *rows]
    text, lines = f"p{delimiter}id\n", []
    for name, p in rows:
        lines += [text.count("\n") + 1] * (p is None)
        row = io.StringIO()
        csv.writer(row, delimiter=delimiter, lineterminator="\n").writerow(
            ["NA" if p is None else p, name]
        )
        text += row.getvalue()
    with mock.patch.object(stream, "CHUNK_BYTES", chunk):
        found = recorded(text.replace("\n", end))
    assert list(zip(found.id, found.p, strict=True)) == [row for row in rows if row[1] is not None]
    assert found.lines == lines


PIECES = [*',;\t "\n\n\r#{}[]:\0-é', "p", "id", "truth", "0", "1", "0.5", "NA", '"p":', "x"]


@given(
    pieces=st.lists(st.sampled_from(PIECES), max_size=30),
    start=st.sampled_from([b"", b"p,id\n0.5,a\n", b'{"p":0.5}\n', b"\xff"]),
    options=st.sampled_from([{}, {}, {"p_column": "2"}, {"z_column": "x"}]),
    chunk=st.sampled_from([5, 1000]),
)
@settings(max_examples=600)
def test_any_bytes_give_p_values_or_a_message(recorded, pieces, start, options, chunk):
    try:
        with mock.patch.object(stream, "CHUNK_BYTES", chunk):
            found = recorded(start + "".join(pieces).encode(), **options)
    except BluewatchError as error:
        assert "feed" in str(error)
    else:
        assert found.p
        assert all(0 <= p <= 1 for p in found.p)
