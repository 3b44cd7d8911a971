"""What a run keeps of its builds gives the same source again, whatever became of the checkout."""

import pytest
from made_up_runs import manifest

from pgweigh import BadInput, Study
from pgweigh.builds import plan_builds
from pgweigh.engine.keeping import keeping
from pgweigh.engine.restoring import kept_study
from pgweigh.results import RunDirectory


def stored(specs, tmp_path):
    study = Study(directory=tmp_path, builds=specs)
    with keeping(study) as keeper:
        described = keeper.completed(manifest(study=study.model_dump(mode="json")))
        directory = RunDirectory.create(tmp_path / "run", described)
        keeper.store(directory.path)
    return directory


def identities(specs):
    return [plan.identity for plan in plan_builds(specs)]


def test_uncommitted_work_a_branch_and_patches_are_kept(tiny, tmp_path):
    first = tiny.commit()
    tiny.git("clone", "-q", ".", str(tmp_path / "upstream"))
    (folder := tmp_path / "patches").mkdir()
    (folder / "notes.txt").write_text("private")
    tiny.patch("patches/v1.patch", "src/include/base.h", "100", "200")
    tiny.git("switch", "-qc", "topic")
    tiny.replace("src/backend/answer.c", "return 1", "return 2")
    tiny.commit()
    tiny.write("src/include/new file.h", "/* new */\r\nno line end")
    (tiny.root / "src/backend/utils/misc/guc_tables.c").unlink()
    specs = [tiny.spec(name=ref, ref=ref) for ref in ("main", "topic")]
    specs += [tiny.spec(), tiny.spec(folder, name="patched", ref="main")]
    expected, directory = identities(specs), stored(specs, tmp_path)
    assert not list(directory.path.rglob("notes.txt"))

    tiny.root.rename(tmp_path / "moved away")
    (folder / "v1.patch").unlink()
    with pytest.raises(BadInput, match=first):
        kept_study(directory)
    assert identities(kept_study(directory, tmp_path / "upstream").builds) == expected
    assert len(set(expected)) == 4
