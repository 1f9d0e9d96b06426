"""However a table was saved, it gives the clean file's result or one clear message."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from fusewise import InputError, read_predictions
from fusewise.files.tables._header import find_header, find_separator, split_rows
from fusewise.files.tables._reading import read_table, stream_table

IDS = ["007", "Zoë", "a b", "1.0", "NA", "=1+1"]
SCORES = [0.125, 0.5, 1.0, 0.0, 0.00001, 0.75]
LABELS = ["0", "1", "1", "0", "0", "1"]
FRAME = pl.DataFrame({"id": IDS, "target": LABELS, "score": SCORES})
CLEAN = FRAME.write_csv()


def saved(writer, frame=FRAME, **options):
    buffer = io.BytesIO()
    getattr(frame, writer)(buffer, **options)
    return buffer.getvalue()


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def r_table(separator):
    numbered = FRAME.with_row_index("row", 1).cast({"row": pl.String})
    text = numbered.write_csv(separator=separator, quote_style="non_numeric")
    return text.removeprefix(f'"row"{separator}')


FORMS = {
    "clean": CLEAN,
    "tabs": FRAME.write_csv(separator="\t"),
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True),
    "declared separator": "sep=;\n" + FRAME.write_csv(separator=";"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Scores of 3 May, run 2\n\n" + CLEAN,
    "padded title": "Scores,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": FRAME.write_csv(quote_style="always"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "pandas index": saved("to_csv", pd.DataFrame(FRAME.to_dict(as_series=False))),
    "column order": FRAME.select("score", "target", "id").write_csv(),
    "letter case": FRAME.rename(str.upper).write_csv(),
    "float labels": FRAME.cast({"target": pl.Float64}).write_csv(),
    "one-hot labels": FRAME.to_dummies("target").write_csv(),
    "fold column": FRAME.with_columns(fold=1).write_csv(),
    "json lines": FRAME.write_ndjson(),
    "json lines, gzipped": gzip.compress(FRAME.write_ndjson().replace("\n", "\r\n\r\n").encode()),
    "npz": npz(id=IDS, target=np.array(LABELS, int), score=SCORES, seed=7),
    "write.table": r_table(" "),
    "write.table with tabs": r_table("\t"),
    "write.table with commas": r_table(","),
    "write.table without row names": FRAME.write_csv(separator=" ", quote_style="non_numeric"),
    "parquet": saved("write_parquet", FRAME.cast({"target": pl.Float32})),
    "excel": saved("write_excel", FRAME.cast({"target": pl.Int8})),
    "excel with a margin": saved("write_excel", position="B3"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(write, form):
    content = FORMS[form]
    path = write("a.dat", content.encode() if isinstance(content, str) else content)
    found, y = read_predictions(path, return_labels=True)
    assert found.ids.tolist() == IDS
    assert y.tolist() == LABELS
    assert found.scores[:, :, 1].tolist() == [[score] for score in SCORES]


def pickled():
    buffer = io.BytesIO()
    np.save(buffer, np.array([{"a": 1}]))
    return buffer.getvalue()


def far_cell():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    return buffer.getvalue()


def archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        packed.writestr("a.csv", CLEAN)
    return buffer.getvalue()


REFUSED = {
    "is empty": lambda: b"",
    "no rows of data": lambda: b"id,score\n",
    "binary file": lambda: np.random.default_rng(0).bytes(5000),
    "incomplete gzip": lambda: FORMS["gzip"][:-12],
    "incomplete Parquet": lambda: FORMS["parquet"][:-40],
    "incomplete Excel": lambda: FORMS["excel"][:900],
    "middle of line 3": lambda: b"id,target,score\na,1,0.5\nb,0",
    "never closed": lambda: b'id,score\na,0.5\n"b,0.5\nc,0.1\n',
    "line 3: the row has 3 cells": lambda: b"id,score\na,0.5\nb,0,5\nc,0.1\nd,0.1\ne,0.1\n",
    "more than one column": lambda: b"id,a,a\nx,0.5,0.1\n",
    "pickled": pickled,
    "zip archive": archive,
    '"ids", holds pickled': lambda: npz(ids=np.array(IDS, object), score=SCORES),
    "never read": lambda: pickle.dumps(SCORES),
    r'differ in rows: "oof" \(6,\), "test" \(2,\)': lambda: npz(oof=SCORES, test=SCORES[:2]),
    "sources × rows × classes": lambda: npz(scores=np.ones((3, 500, 2))),
    "line 2: this is not one whole JSON object": lambda: b'{"id": 1, "p": 0.5}\n{"id": 2, "p',
    "line 1: this is not one whole JSON": lambda: FRAME.write_json().encode(),
    "one JSON object of columns": lambda: b'{"id": {"0": "a"}, "p": {"0": 0.5}}',
    "line 2: the row has 3 cells": lambda: b'"id","score"\n"a",0,5\n"b",0,25\n',
    "line 1, has far more columns": lambda: b"1 " * 1_500_000,
    "line 3: the row has 1500000 cells": lambda: (
        b"id,p\na,0.5\n" + b"1," * 1_499_999 + b"1\nb,0.1\n"
    ),
    "limit is 10,000": lambda: b",".join(b"c%d" % n for n in range(10_001)) + b"\n",
    "limit of 100,000 bytes": lambda: b"id,score\n" + b"x" * 100_001 + b",0.5\n",
    "reaches to XFD1048576": far_cell,
    "100 times its size": lambda: gzip.compress(b"1,0.5\n" * 2**18) * 60,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_broken_file_is_refused_with_its_cause(write, cause):
    with pytest.raises(InputError, match=f"^a.csv.*{cause}"):
        read_table(write("a.csv", REFUSED[cause]()))


@pytest.mark.parametrize("cells", ["1,234.5 | 2,000", "1.234,5 | 2.000", "1\xa0234,5 | 2 000"])
def test_separators_of_thousands_are_read_where_they_are_plain(write, cells):
    path = write("a.csv", "id;w | a;" + cells.replace("| ", "| b;"))
    assert read_table(path).numbers("w").tolist() == [1234.5, 2000]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_loose_quotes_are_read_as_spreadsheets_read_them(write, ending):
    text = 'id,p\n "a, b",.1\n5" nail,.2,,\n"two\nlines" ,.3\n"say ""c""",.4\nsix 6",.5' + ending
    table = read_table(write("a.csv", text.encode()))
    assert table.text("id").to_list() == ["a, b", '5" nail', "two\nlines", 'say "c"', 'six 6"']
    assert table.positions.tolist() == [2, 3, 4, 6, 7]


def test_an_open_quote_swallows_no_rows(write):
    with pytest.raises(InputError, match="line 3: a quote is opened"):
        read_table(write("a.csv", 'id,p | a,.1 | 5" b,"open | c,.3 | d,.4'))


def test_a_comma_that_may_mean_thousands_is_not_guessed(write):
    with pytest.raises(InputError, match=r"line 2.*thousands"):
        read_table(write("a.csv", 'id,w | a,"1,234" | b,2')).numbers("w")


@pytest.mark.parametrize("text", ["id\n.1\n.2\n", "id,p\nЖ0,.1\n", "id;p\n€5;-1e-05\né;0\n"])
def test_utf_8_is_never_taken_for_another_encoding(write, text):
    first = read_table(write("a.csv", text.encode())).text("id")[0]
    assert first == text.split()[1].replace(";", ",").split(",")[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("plain_bytes", [2**20 - 1, 2**21])
def test_the_first_accent_may_come_late(write, encoding, plain_bytes):
    start = ("id,p\n" + "some row or other,0.5\n" * 100_000)[: plain_bytes - 1] + "\n"
    path = write("a.csv", (start + "école,0.5\nMüller,0.1\n").encode(encoding))
    assert read_table(path).text("id")[-2:].to_list() == ["école", "Müller"]
    if encoding == "cp1252":
        with pytest.raises(InputError, match="Save it again as UTF-8"):
            [part.text("id") for part in stream_table(path)]
    else:
        assert list(stream_table(path))[-1].text("id")[-1] == "Müller"


def test_a_cover_sheet_is_passed_over(write):
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("About").write_column("A1", ["Scores", "Exported in May"])
        FRAME[:5].write_excel(book, "Scores")
    assert read_table("a.xlsx").text("id").to_list() == IDS[:5]


def test_parts_add_up_to_the_whole(write):
    ids = [f'row "{n}"\nof many' if n % 999 == 0 else f"row {n} ë" for n in range(90_000)]
    path = write("a.csv", {"id": ids, "score": np.random.default_rng(0).random(len(ids))})
    parts, whole = list(stream_table(path, ["score"], share=100)), read_table(path)
    assert len(parts) > 1
    assert [cell for part in parts for cell in part.text("id")] == ids
    assert (np.concatenate([p.numbers("score") for p in parts]) == whole.numbers("score")).all()
    assert parts[-1].positions[-1] == whole.positions[-1] == 1 + len(ids) + 91


WORDS = st.text("bcdxyz", min_size=1, max_size=6)


@settings(max_examples=150)
@given(
    names=st.lists(WORDS, min_size=2, max_size=6, unique=True),
    title=st.lists(st.lists(WORDS, max_size=4).map(" ".join), max_size=3),
    separator=st.sampled_from(",;\t|"),
    n_rows=st.integers(3, 12),
    padded=st.booleans(),
)
def test_the_header_is_found_under_any_title(names, title, separator, n_rows, padded):
    above = [line + separator * (len(names) - 1) * padded for line in title]
    body = [[f"r{n}", *["0.25"] * (len(names) - 1)] for n in range(n_rows)]
    text = "\n".join([*above, *map(separator.join, [names, *body])]) + "\n"
    assert find_separator(text) == separator
    header = find_header("a.csv", split_rows(text, separator)[0])
    assert (header.names, header.first_row) == (names, len(title) + 1)


PIECES = [
    *',,,;\t|"\n\n\n\r 01#',
    "id",
    "target",
    "0.5",
    "0,5",
    "a",
    "-3",
    "nan",
    "inf",
    "é",
    "[1]",
]


@settings(max_examples=300)
@given(st.sampled_from(["", "id,a\n", "id,target,a,b\n"]), st.lists(st.sampled_from(PIECES)))
def test_any_text_is_read_or_refused_by_name(tmp_path_factory, header, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes((header + "".join(pieces)).encode())
    try:
        outcome = np.isfinite(read_predictions(path).scores).all()
    except InputError as error:
        outcome = "fuzzed.csv" in str(error)
    assert outcome
