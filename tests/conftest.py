from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real votes and texts, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the third-party data sets are not at ../shared/data")
    return DATA


@contextmanager
def serving(folder):
    """Serve a folder on this machine, and yield its address."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session", autouse=True)
def mirror(tmp_path_factory):
    """No test reaches the data sets' real host or the user's cache. Without the data, every file is a 404."""
    with serving(DATA / "originals") as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGMWS_MIRROR", address)
        patch.setenv("PGMWS_DATA", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def own_mirror(tmp_path, monkeypatch):
    """An empty folder that stands for the host, with an empty cache beside it."""
    (tmp_path / "host").mkdir()
    with serving(tmp_path / "host") as address:
        monkeypatch.setenv("PGMWS_MIRROR", address + "/")
        monkeypatch.setenv("PGMWS_DATA", str(tmp_path / "cache"))
        yield tmp_path / "host"
