import gzip
import os

import pytest

from pgweigh import textfile
from pgweigh.errors import BadInput
from pgweigh.textfile import read_text

TEXT = "-- café 表\nselect 1;\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_bom_and_line_ends_change_nothing(write, mark, ending):
    assert read_text(write((mark + TEXT.replace("\n", ending)).encode())) == TEXT


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["UTF-16-le", "UTF-16-be", "UTF-32-le", "UTF-32-be"])
def test_a_wider_encoding_is_refused_by_its_name(write, encoding, mark):
    with pytest.raises(BadInput, match=f"test.sql:1: script is in {encoding[:6]}, not UTF-8"):
        read_text(write((mark + TEXT).encode(encoding)))


def test_latin_1_is_refused_with_its_line_or_else_kept_byte_for_byte(write):
    path = write("select 1;\r\nselect 'déjà';".encode("latin-1"))
    with pytest.raises(BadInput, match=r"(?s)test\.sql:2: script is not valid UTF-8.*0xe9"):
        read_text(path)
    kept = read_text(path, any_encoding=True).encode(errors="surrogateescape")
    assert kept == b"select 1;\nselect 'd\xe9j\xe0';"


def test_an_empty_file_is_empty_text(write):
    assert read_text(write(b"")) == ""


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"PGDMP\x01\x0e\x00", "pg_restore"),
        (gzip.compress(b"select 1;", mtime=0), "gunzip"),
        (b"select 1;\n" * 1000 + b"\0", "zero bytes"),
    ],
    ids=["dump", "gzip", "zero"],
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
