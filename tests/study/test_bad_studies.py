import pytest

from pgweigh.errors import BadInput
from pgweigh.study import load_study

SQL = '[workloads.w]\nscript = "plain.sql"\n'
PGBENCH = '[workloads.w]\nkind = "pgbench"\n'

# The line to be blamed ends in "#!".
MISTAKES = [
    (SQL + 'setpu = "n.sql" #!', 'unknown key "setpu".*Did you mean "setup"'),
    ('[workload.w] #!\nscript = "plain.sql"', 'Did you mean "workloads"'),
    (SQL + "background = [\n  { clients = 1 },\n  { clinets = 2 }, #!\n]", 'mean "clients"'),
    ('title = """\n[a]\nx = 1\n"""\nx = 1 #!\n' + SQL, 'unknown key "x"'),
    (SQL + "clients = 2 #!", 'belongs to kind = "pgbench"'),
    ("[builds.a]\nsource = 18 #!\n" + SQL, 'must be text, not a number.*quotes: "18"'),
    ("[builds.a] #!\n" + SQL, 'needs the key "source"'),
    ('[builds.a]\nsource = "18"\npatches = ["c.patch"] #!\n' + SQL, "c.patch.* does not exist"),
    ("[settings]\nwork_mem = 1GB #!\n" + SQL, "invalid TOML.*needs quotes"),
    ("title = \u201cx\u201d #!\n" + SQL, "typographic"),
    ('[metrics.m]\noutput = "(\\d+)" #!\n' + SQL, "single quotes"),
    ("workloads = 3 #!", "must be a table"),
    ("[workloads.w] #!\ncold = true", 'needs the key "script"'),
    ('[workloads.w]\nscript = "plan.sql" #!', 'does not exist.*Did you mean "plain.sql"'),
    ('sweep.f = ["n", "x"]\n[workloads.w]\nscript = "${f}.sql" #!', "x.sql.* does not exist"),
    (SQL + 'extensions = ["./gone"] #!', "extension .* does not exist"),
    ('[workloads.w]\nkind = "pgbnch" #!', 'Did you mean "pgbench"'),
    (SQL + 'metrics = ["wal_byte"] #!', 'Did you mean "wal_bytes"'),
    (SQL + 'metrics = ["tps"] #!', 'workload "w" cannot give the metric "tps"'),
    ("[sweep]\nn = [1, 2] #!\n" + SQL, 'nothing uses the variable "n"'),
    ("[presets.full]\nn = [1, 2] #!\n" + SQL, 'nothing uses the variable "n"'),
    ("[presets.full.workloads.x] #!\n" + SQL, 'unknown workload "x"'),
    (SQL + "sweep.n = [1] #!", 'workload "w" does not use the variable "n"'),
    ("[sweep]\nn = [] #!\n" + SQL, "has no values"),
    ('[sweep]\nn = [1, "1"] #!\n' + SQL, "twice"),
    ("[sweep]\nn = [nan] #!\n" + SQL, "cannot be nan"),
    ("[sweep]\nn = [2024-01-01] #!\n" + SQL, "not a date"),
    (SQL + "points = [{ n = 1 }, { m = 1 }] #!", "same variables"),
    (SQL + "points = [{ n = 1 }, { n = 1 }] #!", "repeats"),
    ('[settings]\nwork_mem = "${m}" #!\n' + SQL, 'variable "m" is not defined'),
    ('[workloads.w]\nkind = "command"\nrun = ["sh", "-c", "${HOME}"] #!', r"write \$HOME"),
    ("[settings]\nport = 5432 #!\n" + SQL, "cannot be changed"),
    ('[settings]\n"a b" = 1 #!\n' + SQL, "name of a setting"),
    ('[settings]\na = "1\\nport=2" #!\n' + SQL, "line break"),
    ("[settings]\njit = true\nJIT = false #!\n" + SQL, "given twice"),
    (SQL + "repeat = 0 #!", "whole number from 1"),
    (SQL + "repeat = true #!", "must be a whole number"),
    (SQL + 'warmup = "10s" #!', "counts executions"),
    ("sweep.c = [1, 2, 0]\n" + PGBENCH + 'clients = "${c}" #!', 'not "0"'),
    ('sweep.p = ["simple", "prep"]\n' + PGBENCH + 'protocol = "${p}" #!', 'mean "prepared"'),
    (PGBENCH + "duration = -1 #!", "not a duration"),
    (PGBENCH + 'builtin = "s" #!', "unknown built-in"),
    (PGBENCH + "duration = 1\ntransactions = 1 #!", "cannot both"),
    (PGBENCH + 'schedule = "duet" #!', "cannot run as a duet"),
    ('[workloads.w]\nkind = "recovery"\nload = { duration = 5 } #!', '"transactions"'),
    ('[workloads.w]\nkind = "recovery"\nload = "plain.sql"\nwal_from = "x" #!', "no build named"),
    ('[workloads.w] #!\nkind = "restore"', '"dump" or "setup"'),
    ("[metrics.m]\noutput = 'Time: \\d+' #!\n" + SQL, "has no group"),
    ("[metrics.m]\noutput = '(' #!\n" + SQL, "regular expression"),
    ('[metrics.m] #!\nunit = "s"\n' + SQL, '"sql" or "output"'),
    ('[metrics.time] #!\nsql = "select 1"\n' + SQL, "built-in"),
    ('[metrics.m]\nsql = "select 1"\nthreshold = 2 #!\n' + SQL, "percent sign"),
    ("[checks]\nregres = true #!", 'Did you mean "regress"'),
    ("[checks]\nmutants = true #!", 'needs the key "patches"'),
    ('[checks.repeat]\nscript = "gone.sql" #!', "does not exist"),
]


@pytest.mark.parametrize(("text", "complaint"), MISTAKES, ids=[each[1] for each in MISTAKES])
def test_a_mistake_is_named_with_its_file_and_line(load, text, complaint):
    with pytest.raises(BadInput, match=f"(?s){complaint}") as caught:
        load(text)
    line = text[: text.index("#!")].count("\n") + 1
    assert caught.value.where == f"study.toml:{line}"


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"preset": "ful"}, 'Did you mean "full"'),
        ({"only": ["selct"]}, 'Did you mean "select"'),
        ({"metrics": ["cpus"]}, 'Did you mean "cpu"'),
        ({"checks": ["query"]}, "needs arguments"),
        ({"variables": {"nn": [1]}}, 'nothing uses the variable "nn"'),
        ({"variables": {"n": [1]}, "only": ["other"]}, 'nothing uses the variable "n"'),
        ({"builds": []}, "no builds"),
    ],
)
def test_a_mistake_on_the_command_line_names_no_file(load, keywords, complaint):
    text = """
        presets.full.n = [1]
        workloads.select.script = "n.sql"
        workloads.other.script = "plain.sql"
        """
    with pytest.raises(BadInput, match=complaint) as caught:
        load(text, **keywords)
    assert caught.value.where is None


@pytest.mark.parametrize("own", ["", "points = [{ a = 1 }]"])
def test_a_sweep_too_large_to_list_is_refused(load, own):
    variables = dict.fromkeys("abcdef", range(100))
    run = "".join(f"${{{name}}}" for name in variables)
    with pytest.raises(BadInput, match="1,000,000,000,000 results"):
        load(f'[workloads.w]\nkind = "command"\nrun = ["{run}"]\n{own}', variables=variables)


def test_a_value_in_latin_1_is_refused_rather_than_guessed(here):
    (here / "study.toml").write_bytes(f'title = "Café"\n{SQL}'.encode("latin-1"))
    with pytest.raises(BadInput, match=r"study\.toml:1: .*not valid UTF-8"):
        load_study("study.toml", builds=["18"])


def test_an_empty_study_is_refused(load):
    with pytest.raises(BadInput, match="no workloads and no checks"):
        load("")
