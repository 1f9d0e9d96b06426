"""Outputs appear whole or not at all, and text in them stays text."""

import errno
import subprocess
import sys
from pathlib import Path

import fastexcel
import polars as pl
import pytest

from fusewise import FusewiseWarning, InputError
from fusewise.files.tables._reading import read_table
from fusewise.files.tables._writing import check_outputs, write_parts, write_table

FRAME = pl.DataFrame({"id": ["007", 'a,"b"', "-5"], "p": [0.1, 1 / 3, 1e-300]})
NAMES = ["a.csv", "a.tsv", "a.csv.gz", "a.parquet", "a.xlsx"]


@pytest.mark.parametrize("name", NAMES)
def test_parts_come_back_as_one_table(write, name):
    assert write_parts([FRAME[:1], FRAME[1:]], name) == 3
    table = read_table(name)
    assert table.text("id").to_list() == FRAME["id"].to_list()
    assert table.numbers("p").tolist() == FRAME["p"].to_list()


def test_a_formula_is_a_text_cell_in_excel_and_a_warning_in_csv(write):
    frame = pl.DataFrame({"id": ["=1+1", "007"]})
    write_table(frame, "a.xlsx")
    assert fastexcel.read_excel("a.xlsx").load_sheet(0).to_polars().equals(frame)
    with pytest.warns(FusewiseWarning, match=r"=1\+1.*\.xlsx"):
        write_table(frame, "a.csv")
    assert Path("a.csv").read_text() == "id\n=1+1\n007\n"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "Disk full")])
def test_a_failure_leaves_the_earlier_file(write, name, fault):
    def parts():
        yield FRAME
        raise fault

    write(name, b"earlier")
    with pytest.raises(type(fault)):
        write_parts(parts(), name)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {name: b"earlier"}


def test_a_kill_leaves_the_earlier_file(write):
    script = (
        "import os; from fusewise.runtime._atomic import atomic_write\n"
        "with atomic_write('a.csv') as file: file.write(b'half'); file.flush(); os._exit(9)"
    )
    write("a.csv", b"earlier")
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert Path("a.csv").read_bytes() == b"earlier"


INTERRUPTED = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars as pl
from fusewise.files.tables._writing import write_parts

def parts():
    part = pl.select(p=pl.int_range(1_000_000).sqrt())
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    while True:
        yield part

try:
    write_parts(parts(), "a.csv")
except KeyboardInterrupt:
    os._exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_inside_polars_leaves_no_file(write):
    assert subprocess.run([sys.executable, "-c", INTERRUPTED], timeout=60).returncode == 130
    assert list(Path().iterdir()) == []


def test_an_output_is_never_an_input_under_any_name(write):
    Path("link.csv").symlink_to(write("a.csv", b"scores"))
    with pytest.raises(InputError, match="also an input"):
        check_outputs(["link.csv"], ["a.csv"])
    with pytest.raises(InputError, match="two outputs"):
        check_outputs(["b.csv", "./b.csv"], [])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_is_an_os_error_in_every_format(write, name):
    Path(name).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        write_table(pl.select(p=pl.int_range(5000).sqrt()), name)
