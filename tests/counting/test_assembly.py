"""A real program gets counters, and a second way of counting its instructions must agree."""

import platform
import re
import shutil
import subprocess

import pytest

from pgweigh.counting.assembly import instrument
from pgweigh.counting.dialects import DIALECTS
from pgweigh.counting.objects import SOURCES

CASES = "".join(f"case {n}: sum = sum * {n + 3} + (sum >> {n % 7}); break;" for n in range(40))
WORK = f"""
static int flag;
long work(long count)
{{
    long sum = 1;
    for (long i = 0; i < count; i++)
    {{
        switch (i % 41) {{ {CASES} }}
        if (sum & 64)
            sum ^= sum >> 3;
        sum += i < sum ? -1 : i > sum ? 2 : 7;
        sum += __sync_fetch_and_add(&flag, 1);
    }}
    return sum;
}}
"""
MAIN = """
#include <stdio.h>
#include "counting.h"
long work(long);
int main(void)
{
    long result = work(500), total = 0;
    for (Binary *own = pgweigh_binaries; own; own = own->next)
        for (long at = 0; at < own->count; at++)
            total += own->counters[at] * own->blocks[at].weight;
    return printf("%ld %ld", result, total) < 0;
}
"""


def output(*argv, text=None):
    done = subprocess.run(list(map(str, argv)), input=text, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def assembly(compiler, *flags, text=WORK):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    return output(compiler, "-g1", "-fwrapv", *flags, "-S", "-xc", "-", "-o", "-", text=text)


def programs(folder, text, compiler, dialect):
    """Without counters and with them."""
    plain = re.split(r"\t\.section\t\.debug_", text)[0] + "\n"
    (folder / "main.c").write_text(MAIN)
    joiner = ['-DNAME="program"', SOURCES / "binary.c"]
    for name, text, more in (
        ("plain", plain, []),
        ("counted", instrument(plain, dialect)[0], joiner),
    ):
        (folder / f"{name}.s").write_text(text)
        sources = [folder / "main.c", folder / f"{name}.s", *more]
        output(compiler, "-static", f"-I{SOURCES}", *sources, "-o", folder / name)
    return folder / "plain", folder / "counted"


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is the second way")
@pytest.mark.parametrize(
    "command",
    ["gcc -O0", "gcc -O2", "gcc -O2 -fPIC -fstack-protector-all", "clang -O2 -fno-integrated-as"],
)
def test_the_count_is_that_of_valgrind(tmp_path, command):
    text = assembly(*command.split())
    plain, counted = programs(tmp_path, text, "gcc", DIALECTS[platform.machine()])
    options = ["--tool=callgrind", "--toggle-collect=work", f"--callgrind-out-file={tmp_path}/out"]
    result, _ = output("valgrind", *options, plain).split()
    expected = re.search(r"totals: (\d+)", (tmp_path / "out").read_text())[1]
    own_result, own = output(counted).split()
    assert own_result == result
    assert int(own) == pytest.approx(int(expected), rel=0.03)  # it also runs the padding


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")),
    reason="needs a compiler and an emulator for ARM64",
)
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("aarch64-linux-gnu-gcc", ["-O0"]),
        ("aarch64-linux-gnu-gcc", ["-O2", "-fno-align-loops", "-fno-align-labels"]),
        ("clang", ["-O2", "--target=aarch64-linux-gnu", "-fno-integrated-as"]),
    ],
)
def test_the_count_on_arm64_is_that_of_an_emulator(tmp_path, compiler, flags):
    text = assembly(compiler, "-mno-outline-atomics", *flags)
    plain, counted = programs(tmp_path, text, "aarch64-linux-gnu-gcc", DIALECTS["aarch64"])
    trace = ["-singlestep", "-d", "exec,nochain", "-D", tmp_path / "trace"]
    result, _ = output("qemu-aarch64", *trace, plain).split()
    expected = (tmp_path / "trace").read_text().count("] work\n")
    assert output("qemu-aarch64", counted).split() == [result, str(expected)]


def fingerprints(text):
    unit = instrument(assembly("gcc", "-O2", text=text), DIALECTS[platform.machine()])[1]
    return {function.symbol: function.fingerprint for function in unit.functions}, unit.exported


REPORTS = """
void report(const char *, int);
static const int table[] = {1, 2, 3};
int shared = 5;
void one(void) { report("first", __LINE__); }
int other(int i) { return table[i] * 1000; }
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("void report", "\n" * 300 + "void report", set()),
        ("void one", 'void added(void) { report("new", 1); }\nvoid one', {"added"}),
        ('"first"', '"second"', {"one"}),
        ("{1, 2, 3}", "{1, 2, 4}", {"other"}),
        ("1000", "1001", {"other"}),
        ("= 5", "= 6", {"shared"}),
    ],
)
def test_a_fingerprint_changes_with_the_code_and_its_data_and_not_with_its_place(old, new, changed):
    source = "\n" * 20 + REPORTS
    before, after = ({**f, **v} for f, v in map(fingerprints, (source, source.replace(old, new))))
    assert {name for name in after if before.get(name) != after[name]} == changed
