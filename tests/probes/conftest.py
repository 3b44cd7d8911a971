from collections import defaultdict

import pytest

import pgweigh
from pgweigh.model import Round


class Measured:
    """A run's samples, by build, step and metric, and the notes of its rounds."""

    def __init__(self, run):
        assert not run.errors
        self.run = run
        self.rounds = [record for record in run.data.records if isinstance(record, Round)]
        self.notes = [note for round_ in self.rounds for note in round_.notes]
        self._values = defaultdict(list)
        for round_ in self.rounds:
            for sample in round_.samples:
                self._values[sample.build, sample.step, sample.metric].append(sample.value)

    def values(self, build, step, metric):
        return self._values[build, step, metric]

    def why_not(self, build, step, metric):
        assert not self.values(build, step, metric)
        found = (n for n in self.notes if (n.build, n.step, n.metric) == (build, step, metric))
        return " ".join(note.text for note in found)


@pytest.fixture(scope="session")
def measure(tmp_path_factory):
    """Run a study of one workload. `steps` become marked steps, but for keys that start with _."""

    def run(steps, metrics, builds=("18",), *, workload="", more="", files=None, **options):
        directory = tmp_path_factory.mktemp("study")
        script = [
            text if name.startswith("_") else f"-- pgweigh: step {name}\n{text}\n-- pgweigh: end"
            for name, text in steps.items()
        ]
        study = workload or 'kind = "sql"\nscript = "test.sql"'
        texts = {
            "test.sql": "\n".join(script) + "\n",
            "study.toml": f"[workloads.test]\n{study}\nmetrics = {list(metrics)}\n{more}\n",
            **(files or {}),
        }
        for name, text in texts.items():
            (directory / name).write_text(text)
        options = pgweigh.Options(**{"rounds": 1, **options})
        return Measured(
            pgweigh.run(
                directory / "study.toml", out=directory / "run", builds=builds, options=options
            )
        )

    return run
