import pytest

from pgweigh import BadInput, builds
from pgweigh.study import BuildSpec, parse_build_spec

ANSWER, BASE = "src/backend/answer.c", "src/include/base.h"


@pytest.fixture
def files(tiny):
    tiny.commit()
    tiny.git("tag", "start")
    for file, old, new in [(ANSWER, "1", "2"), (BASE, "100", "200"), (BASE, "200", "300")]:
        tiny.replace(file, old, new)
        tiny.commit()

    def read(text):
        spec = parse_build_spec(text, repo=tiny.root)
        stored = BuildSpec.model_validate_json(spec.model_dump_json())
        source = builds.plan_builds([stored])[0].compiled.source
        return b"".join(map(source.read, (ANSWER, BASE)))

    return read


@pytest.mark.parametrize(
    ("spec", "answer", "base"),
    [
        ("start+commit:main~2", 2, 100),
        ("start+commit:main~2..main", 1, 300),
        ("main+revert:main~2", 1, 300),
        ("main+revert:main~2..main", 2, 100),
        ("main+revert:main+revert:main~1", 2, 100),
    ],
)
def test_commits_and_reverts_apply_in_order(files, spec, answer, base):
    assert b"return %d;\n}\n#define BASE %d" % (answer, base) in files(spec)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("main+revert:main~1", "conflict with its revert"),
        ("main+commit:nothing", 'no commit "nothing"'),
        ("main+commit:--all", "no commit"),
        ("main+commit:main..start", "from 1 to 500 commits"),
        ("main+commit:start", "has no parent"),
    ],
)
def test_what_cannot_be_applied_names_the_cause(files, spec, complaint):
    with pytest.raises(BadInput, match=complaint):
        files(spec)
