import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file and return its path."""

    def write(contents, name="votes.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode(encoding))
        return path

    return write
