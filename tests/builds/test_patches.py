import contextlib
import gzip
import io
import lzma
import subprocess
import tarfile
import tempfile
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgweigh import builds
from pgweigh.builds import diffs
from pgweigh.builds.applying import apply_patch
from pgweigh.builds.patches import Patch, read_patches
from pgweigh.builds.source_tree import SourceTree
from pgweigh.errors import BadInput

FILE = "src/long.c"
LINES = "".join(f"\tline {n};\n" + "\n" * (n % 4 == 0) for n in range(1, 41))
ONCE = LINES.replace("line 10;", "first = 'é';")
TWICE = ONCE.replace("line 30;", "second;").replace("first =", "first +=")


def snapshot(text, path=FILE):
    return SourceTree({}, None, "base").with_file(path, text.encode(), False)


def diff(old, new, *options):
    with tempfile.TemporaryDirectory() as directory:
        for side, text in (("a", old), ("b", new)):
            Path(directory, side, "src").mkdir(parents=True)
            if text is not None:
                Path(directory, side, FILE).write_bytes(text.encode())
        argv = ["diff", "-rN", *(options or ["-u"]), "a", "b"]
        return subprocess.run(argv, cwd=directory, capture_output=True).stdout.decode()


def patched(text, patch):
    return apply_patch(snapshot(text), Patch("p.patch", diffs.parse(patch, "p.patch")))


def from_file(path):
    result = snapshot(LINES)
    for patch in read_patches([path]):
        result = apply_patch(result, patch)
    return result


FIRST, SECOND = diff(LINES, ONCE), diff(ONCE, TWICE)
SERIES = {"v2-0002-second.patch.txt": SECOND, "v2-0001-first.patch": FIRST, "test.sql": "select"}


def mail(files, cte):
    message = EmailMessage()
    message["Subject"] = "a patch"
    message.set_content("See what is attached.\n\n> @@ -1 +1 @@\n> -quoted\n")
    for name, text in files.items():
        message.add_attachment(text, filename=name, cte=cte)
    return message.as_bytes()


def inline(text):
    message = EmailMessage()
    message.set_content(f"Like so:\n\n{text}\nRegards\n", cte="quoted-printable")
    return message.as_bytes()


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"series/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


WHOLE = diff(LINES, TWICE)
ENVELOPE = b"From someone@example.org Mon Jan  5 10:00:00 2026\n"
FORMS = {
    "context": diff(LINES, TWICE, "-cp").encode(),
    "no context": diff(LINES, TWICE, "-U0").encode(),
    "no prefix": WHOLE.replace(" a/", " ").replace(" b/", " ").encode(),
    "absolute paths": WHOLE.replace(" a/", " /home/me/src/pg/").encode(),
    "crlf": WHOLE.replace("\n", "\r\n").encode(),
    "cr": WHOLE.replace("\n", "\r").encode(),
    "bom": WHOLE.partition("\n")[2].encode("utf-8-sig"),
    "latin-1 message": b"By Ren\xe9\n" + WHOLE.encode(),
    "trimmed": WHOLE.replace("\n \n", "\n\n").rstrip().encode(),
    "non-breaking spaces": WHOLE.replace(" ", "\u00a0").encode(),
    "coloured": diff(LINES, TWICE, "-u", "--color=always").encode(),
    "gzip": gzip.compress(WHOLE.encode(), mtime=0),
    "xz": lzma.compress(WHOLE.encode()),
    "tar": tar(SERIES),
    "zip": zipped(SERIES | {"__MACOSX/._v2-0001-first.patch": "junk"}),
    "base64 mail": mail(SERIES, "base64"),
    "quoted-printable mail": mail(SERIES, "quoted-printable"),
    "crlf mail": mail(SERIES, "8bit").replace(b"\n", b"\r\n"),
    "inline": inline(WHOLE),
    "mbox": ENVELOPE + mail({"a.patch": FIRST}, "base64") + b"\n" + ENVELOPE + inline(SECOND),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_patch_gives_the_same_source_in_every_form(form, tmp_path):
    (tmp_path / "download").write_bytes(FORMS[form])
    assert from_file(tmp_path / "download").read(FILE).decode() == TWICE


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (SECOND.encode("utf-16"), r"2\.txt:1: patch is in UTF-16"),
        (SECOND.replace(" ", "\xa0").encode("latin-1"), r"2\.txt:\d+: patch is not valid UTF-8"),
    ],
    ids=["UTF-16", "Latin-1 web page"],
)
def test_a_patch_that_cannot_be_read_is_not_passed_over(tmp_path, second, complaint):
    (tmp_path / "0.txt").write_bytes("Only some results.".encode("utf-16"))
    (tmp_path / "1.txt").write_text(FIRST)
    (tmp_path / "2.txt").write_bytes(second)
    with pytest.raises(BadInput, match=complaint):
        from_file(tmp_path)


def test_a_directory_is_applied_in_name_order(tmp_path):
    for name, text in {"10.diff": SECOND, "9.diff": FIRST, "9.diff~": FIRST, "README": ""}.items():
        (tmp_path / name).write_text(text)
    assert from_file(tmp_path).read(FILE).decode() == TWICE


texts = st.builds(
    lambda lines, end: "\n".join(lines) + end,
    st.lists(
        st.sampled_from(["a", "b", "c", "", "-- x", "++ y", "@@ -1 +1 @@", "\r"]), max_size=25
    ),
    st.sampled_from(["", "\n"]),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(texts, texts, st.sampled_from(["-u", "-c", "-U0", "-U1", "-C1"]))
def test_applying_a_diff_gives_the_file_that_it_was_made_from(old, new, style):
    assert patched(old, diff(old, new, style)).read(FILE).decode() == new


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from([WHOLE, FORMS["context"].decode()]), st.integers(3, 60), st.booleans())
def test_losing_or_wrapping_a_line_never_drops_a_change_silently(patch, index, wrap):
    lines = patch.splitlines(keepends=True)
    index %= len(lines)
    lines[index] = lines[index] + "wrapped\n" if wrap else ""
    with contextlib.suppress(BadInput):
        assert patched(LINES, "".join(lines)).read(FILE).decode() == TWICE


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda text: "more\n" * 5 + text, "with offsets"),
        (lambda text: text.replace("line 8;", "other;"), "with less context (fuzz)"),
        (lambda text: text.replace("\tline 9;", "    line 9;"), "ignoring white space"),
    ],
)
def test_an_inexact_apply_is_noted(change, note):
    result = patched(change(LINES), WHOLE)
    assert result.read(FILE).decode() == change(TWICE)
    assert result.notes == (f"p.patch applied {note} in long.c",)


def test_a_hunk_that_fails_is_named_with_its_patch_and_file():
    with pytest.raises(BadInput, match=rf"p\.patch:\d+: .* hunk 2 of {FILE} .* does not match"):
        patched(LINES.replace("line 30", "other"), WHOLE)


@pytest.mark.parametrize("new", [TWICE, LINES + "end\n", LINES.replace("\tline 6", "x\n\tline 6")])
def test_a_patch_is_not_applied_twice(new):
    with pytest.raises(BadInput, match="applied already"):
        patched(new, diff(LINES, new))


def test_plain_diffs_create_and_delete_files():
    assert FILE not in patched(LINES, diff(LINES, None)).files
    created = Patch("p", diffs.parse(diff(None, LINES), "p"))
    assert apply_patch(snapshot("", "src/other"), created).read(FILE).decode() == LINES
    with pytest.raises(BadInput, match="exists already"):
        apply_patch(snapshot(ONCE), created)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no patch was found"),
        (b"<html>Not found</html>", "no patch was found"),
        (WHOLE[: WHOLE.index("+\tsecond")].encode(), "damaged"),
        (WHOLE[: WHOLE.index(" \tline 12;")].encode(), "does not match"),
        (WHOLE.encode() + b"+one more\n", "longer than its header"),
        (b"Binary files a/src/x and b/src/x differ\n" + WHOLE.encode(), "binary file"),
        (diff(None, "x\n").replace(FILE, "src/../../x").encode(), "outside the source"),
        (gzip.compress(WHOLE.encode(), mtime=0)[:-20], "cannot be read"),
        (gzip.compress(bytes(2**20), mtime=0) * 65, "too large"),
        (zipped({"../a.patch": WHOLE}), "outside its folder"),
        (zipped({"1.patch": FIRST, "2.patch": "oops"}), "2.patch: no patch was found"),
        (zipped({"v1-0001-a.patch": FIRST, "v2-0001-a.patch": FIRST}), "several versions"),
        (mail(SERIES, "base64")[:-200], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_patches_are_refused_with_the_cause(content, message, tmp_path):
    (tmp_path / "download").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        from_file(tmp_path / "download")


@pytest.fixture
def series(tiny, tmp_path):
    tiny.write(FILE, LINES)
    tiny.write("src/empty", "")
    tiny.commit()
    tiny.git("tag", "base")
    tiny.write(FILE, ONCE)
    tiny.commit("first")
    tiny.git("mv", "src/backend/main.c", "src/backend/mäin file.c")
    tiny.git("rm", "-q", "src/empty", "src/include/base.h")
    tiny.write("src/new file", "")
    tiny.write("src/data.bin", "\0\1\2")
    (tiny.root / "src/backend/answer.c").chmod(0o755)
    tiny.commit("second")
    tiny.git("format-patch", "--cover-letter", "--base=base", "-o", tmp_path / "series", "base")
    return tmp_path / "series"


def test_a_git_series_with_renames_modes_and_binaries_gives_its_last_commit(tiny, series, tmp_path):
    (tmp_path / "all.mbox").write_text(tiny.git("format-patch", "--stdout", "base"))
    for patches in ([series], sorted(series.iterdir()), [tmp_path / "all.mbox"]):
        source = tiny.source(*patches, ref="base")
        assert source.files == tiny.source(ref="main").files
        assert source.notes == ()


def test_a_moved_base_is_merged_three_ways_with_a_warning(tiny, series):
    tiny.git("checkout", "-q", "base")
    tiny.replace(FILE, "line 8;", "other;")
    tiny.commit()
    source = tiny.source(series, ref="HEAD")
    assert source.read(FILE).decode() == ONCE.replace("line 8;", "other;")
    assert "0001-first.patch has base-commit" in source.notes[0]
    assert source.notes[1] == "0001-first.patch applied by a three-way merge in long.c"


def test_each_patch_gives_the_base_and_every_step_once(tiny, series):
    patched_spec = tiny.spec(series, ref="base", name="base+series")
    for specs in ([patched_spec], [tiny.spec(ref="base", name="base"), patched_spec]):
        plans = builds.plan_builds(specs, each_patch=True)
        assert [plan.spec.name for plan in plans] == ["base", "base+0001", "base+0002"]
        digests = [tiny.source(ref=ref).digest for ref in ("base", "main^", "main")]
        assert [plan.compiled.source.digest for plan in plans] == digests


def test_each_patch_keeps_names_unique(tiny, series):
    specs = [tiny.spec(series, ref="base", name=f"base+{o}", cflags=o) for o in ("-O1", "-O2")]
    names = [name for name, _ in builds.describe_builds(specs, each_patch=True)]
    assert len(set(names)) == 6
