import itertools
from pathlib import Path

import pytest

from pgweigh import api
from pgweigh.study import checks_study


@pytest.fixture
def check(tmp_path):
    """Run the checks of a study's text. Keywords are its other files, with _ for the dot."""
    runs = itertools.count()

    def run(study, builds=("a=18", "b=18"), **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        (tmp_path / "study.toml").write_text(study)
        study = checks_study(builds, path=tmp_path / "study.toml")
        return api.check(study, out=tmp_path / f"run{next(runs)}")

    return run


@pytest.fixture
def log_of():
    def read(run, result):
        assert Path(result.log).is_relative_to(run.directory)
        return Path(result.log).read_text()

    return read
