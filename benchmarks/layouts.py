"""Code that never runs must not get a verdict, while a real 4% still does."""

import planted

import pgweigh

# Planning runs through much code, and so feels where that code lies.
PLANNER_LOOP = """DO $$ BEGIN FOR i IN 1..100 LOOP
EXECUTE 'SELECT 1 FROM pg_class c JOIN pg_am a ON a.oid = c.relam WHERE c.oid = 0';
END LOOP; END $$;
"""


def _unused_functions(text):
    function = "extern long unused{0}(long x);\nlong unused{0}(long x) {{ return x * x + {0}; }}\n"
    return text + "".join(function.format(number) for number in range(37))


def _weigh(directory, name, script, builds, seed):
    (directory / "layouts.sql").write_text(script)
    options = pgweigh.Options(threshold=0.01, seed=seed)
    out = directory / f"layouts-{name}-{seed}"
    return pgweigh.run(directory / "layouts.sql", out=out, builds=builds, options=options).results[
        0
    ]


def layouts(directory, size):
    early_file = "src/backend/access/common/heaptuple.c"
    unused = planted.write_patch(directory / "unused.patch", _unused_functions, early_file)
    results = [
        _weigh(directory, "unused", PLANNER_LOOP, ["18", f"18+{unused}"], seed)
        for seed in range(10)
    ]
    print("Only unused functions added, at --threshold 1%:")
    for result in results:
        over = "over fresh link orders" if result.over_layouts else "one link order"
        print(f"  {result.ratio - 1:+.2%} {result.verdict}, {result.rounds} rounds, {over}")
    patches = [
        planted.write_patch(directory / f"{n}.patch", lambda text, n=n: planted.with_work(text, n))
        for n in (10_000, 10_400)
    ]
    for seed in range(4):
        real = _weigh(directory, "real", planted.SCRIPT, [f"18+{patch}" for patch in patches], seed)
        print(f"A real 4%: {real.ratio - 1:+.2%} {real.verdict}, over layouts: {real.over_layouts}")
