from pgweigh.probes.folding import Samples


def sample(*innermost_first, pid=7):
    frames = [f if " " in f else f"1a2b {f} (/usr/bin/postgres)" for f in innermost_first]
    return f"{pid:>6} \n" + "".join(f"\t{frame:>40}\n" for frame in frames) + "\n"


def fold(*texts, leave_out=()):
    samples = Samples()
    samples.add("".join(texts), leave_out)
    return samples


def test_stacks_begin_at_main_and_end_in_one_kernel_frame():
    kernel = [f"ffffffff8100000{n} k{n} ([kernel.kallsyms])" for n in range(3)]
    libc = ["10 pread64@GLIBC_2.2 (/lib/libc.so.6)", "20 [unknown] (/lib/libc.so.6)"]
    text = sample(*kernel, *libc, "FileRead", "main", "__libc_start_main", "_start")
    assert fold(text, text).folded() == {"main;FileRead;[libc.so.6];pread64;[kernel]": 2}


def test_a_truncated_stack_gets_only_the_callers_that_are_certain():
    samples = fold(
        sample("eval", "Scan", "Run", "main"),
        sample("eval", "Join", "Run", "main"),
        sample("leaf", "eval", "eval", "ffffffffffffffff [unknown] ([unknown])"),
        sample("leaf", "stranger"),
    )
    assert samples.folded() == {
        "main;Run;Scan;eval": 1,
        "main;Run;Join;eval": 1,
        "main;Run;[truncated];eval;eval;leaf": 1,
        "[truncated];stranger;leaf": 1,
    }
    assert samples.share_truncated() == 0.5


def test_lost_samples_are_counted_and_bystanders_are_not():
    lost = "     7 PERF_RECORD_LOST lost 12\n"
    samples = fold(sample("a", "main"), lost, sample("b", "main", pid=8), leave_out=[8])
    assert (samples.folded(), samples.lost) == ({"main;a": 1}, 12)
