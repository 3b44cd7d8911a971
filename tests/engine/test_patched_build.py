"""A real patch against its base, from the study file to the verdict. -O0 keeps it short."""

import re

import pytest
from planted import SCRIPT, with_work, write_patch
from support import all_notes

from pgweigh import BadInput, RunFailed

STUDY = """
[builds.base]
source = "18"
cflags = "-O0"
[builds.patch]
source = "18"
cflags = "-O0"
patches = ["my.patch"]
[workloads.modulo]
script = "modulo.sql"
"""


@pytest.fixture
def weigh_patch(weigh, tmp_path):
    def run(change, **options):
        (tmp_path / "modulo.sql").write_text(SCRIPT)
        write_patch(tmp_path / "my.patch", change)
        return weigh(STUDY, (), name="study.toml", **options)

    return run


def test_a_patch_that_adds_work_is_slower_in_every_link_order(weigh_patch):
    run = weigh_patch(lambda text: with_work(text, 30000), rounds=5, layouts="on", schedule="duet")
    (result,) = run.results
    assert (result.verdict, result.over_layouts) == ("worse", True)
    assert len({build.sha256 for build in run.data.manifest.builds}) == 2
    assert "-O0" in all_notes(run)
    assert "identical" not in all_notes(run)


def test_a_patch_that_changes_no_code_gets_a_warning(weigh_patch):
    run = weigh_patch(lambda text: text + "\n/* a comment */\n#define UNUSED 1\n", layouts="off")
    assert any("identical machine code" in text for text in run.analysis.warnings)


def test_a_prebuilt_release_beside_a_compiled_one_has_its_options_noted(weigh, tmp_path):
    study = '[builds.17]\nsource = "17"\n[builds.own]\nsource = "18"\ncflags = "-O0"\n'
    (tmp_path / "q.sql").write_text("select 1;")
    notes = all_notes(weigh(f'{study}[workloads.w]\nscript = "q.sql"', (), name="study.toml"))
    assert re.search(r"build options differ: only 17 has .*OpenSSL", notes)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_jit_settings_give_compiled_builds_a_jit_that_inlines(weigh, tmp_path):
    (tmp_path / "q.sql").write_text(
        "set jit_above_cost = 0;\nset jit_inline_above_cost = 0;\n"
        "select sum(g % 7) from generate_series(1, 1000) g;"
    )
    build = '[builds.{0}]\nsource = "18"\ncflags = "-O0"\nsettings.jit = "{0}"\n'
    study = f'{build.format("off")}{build.format("on")}[workloads.w]\nscript = "q.sql"'
    run = weigh(study, (), name="study.toml", rounds=3, layouts="off")
    assert run.results[0].ratio > 5
    assert "JIT" not in all_notes(run)


def test_a_patch_that_does_not_compile_shows_the_compilers_words(weigh_patch):
    with pytest.raises(RunFailed, match=r"int\.c:\d+.*error"):
        weigh_patch(lambda text: text + "no C at all\n")


def test_a_misspelt_setting_is_refused_before_the_patch_is_compiled(weigh_patch):
    with pytest.raises(BadInput, match="work_men"):
        weigh_patch(lambda text: text + "no C at all\n", settings={"work_men": "1MB"})


def test_by_default_timed_rounds_come_first_and_fresh_link_orders_then_decide(weigh_patch):
    run = weigh_patch(lambda text: text + "\nint unused_variable;\n", rounds=None, threshold=0.5)
    (result,) = run.results
    purposes = [observation.purpose for observation in result.observations]
    assert (purposes[0], purposes[-1]) == ("timing", "layout")
    assert (result.verdict, result.over_layouts) == ("same", True)
