from types import SimpleNamespace

import pandas as pd
import pytest

from pgmws import synthetic
from pgmws.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PGMWS_TRACEBACK", raising=False)

    def command(line, *more, status=0):
        code = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return command


@pytest.fixture
def planted(tmp_path):
    """Votes in votes.csv, whose first three LFs depend on each other, and their labels in gold.csv."""
    drawn = synthetic.cliques(3000, 8, sizes=[3], coverage=0.5, strength=1.5, random_state=0)
    ids = pd.Index([f"{i:05}" for i in range(3000)], name="doc_id")
    frame = pd.DataFrame(drawn.L, ids, list("abcdefgh")).map(["ham", "spam", None].__getitem__)
    frame.to_csv(tmp_path / "votes.csv")
    gold = pd.Series(drawn.y, ids, name="truth").map(["ham", "spam"].__getitem__)
    gold[::-1].to_csv(tmp_path / "gold.csv")
    return SimpleNamespace(L=drawn.L, frame=frame, gold=gold)
