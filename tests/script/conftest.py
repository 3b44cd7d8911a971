import pytest

from pgweigh.errors import BadInput
from pgweigh.script import find_rows, load_script


@pytest.fixture
def write(tmp_path):
    def write(text, name="test.sql"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text, **variables: load_script(write(text), variables)


@pytest.fixture
def texts(load):
    return lambda text, **variables: [s.text for s in load(text, **variables).statements]


@pytest.fixture
def labels(load):
    return lambda text, **variables: [row.label for row in find_rows(load(text, **variables))]


@pytest.fixture
def refusal(load):
    """The message and the line with which a script is refused."""

    def refusal(text, **variables):
        with pytest.raises(BadInput) as caught:
            load(text, **variables)
        assert caught.value.hint
        return caught.value.message, int(caught.value.where.rpartition(":")[2])

    return refusal
