import gzip
import os

import pytest

from pgweigh import textfile
from pgweigh.errors import BadInput
from pgweigh.textfile import read_text

TEXT = "-- café 表\nselect 1;\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_and_line_end_reads_the_same(write, encoding, mark, ending):
    assert read_text(write((mark + TEXT.replace("\n", ending)).encode(encoding))) == TEXT


def test_latin_1_is_kept_byte_for_byte(write):
    raw = "select 'déjà';\n".encode("latin-1")
    assert read_text(write(raw)).encode("utf-8", "surrogateescape") == raw


def test_an_empty_file_is_empty_text(write):
    assert read_text(write(b"")) == ""


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"PGDMP\x01\x0e\x00", "pg_restore"),
        (gzip.compress(b"select 1;", mtime=0), "gunzip"),
        (b"select 1;\n" * 1000 + b"\0", "zero bytes"),
        ("select 1;".encode("utf-16")[:-1], "damaged"),
    ],
    ids=["dump", "gzip", "zero", "torn"],
)
def test_a_binary_file_is_refused_with_its_cause(write, content, hint):
    with pytest.raises(BadInput, match=f"(?s)study is not a text file.*{hint}"):
        read_text(write(content), "study")


def test_what_is_not_a_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("gone", "not found"), (".", "directory"), ("pipe", "not a regular")]:
        with pytest.raises(BadInput, match=message):
            read_text(tmp_path / name)


def test_a_huge_file_is_refused_unread(write):
    path = write("select 1;")
    os.truncate(path, textfile.MAX_TEXT_BYTES + 1)
    with pytest.raises(BadInput, match="too large"):
        read_text(path)
