"""Seeded property tests: any table survives any way of saving it, and any damage is a clear error."""

import contextlib
import csv
import gzip
import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pgmws
from pgmws.io import read_gold, read_graph, read_keywords, read_votes, write_graph, write_table

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ids = st.text("ab07 ,;\t\"'=+-@\né", min_size=1, max_size=6).filter(lambda text: text == text.strip())
rows = st.lists(st.lists(st.integers(-1, 2), min_size=3, max_size=3), max_size=8)


@seeded
@given(
    rows,
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "-1", "NA", "NaN"]),
    st.sampled_from([["0", "1", "2"], ["0.0", "1,0", "2"], ["bébé", " Ham", "SPAM "]]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([[], [["Votes of May"]], [["Votes", "", "", ""], []]]),
    st.sampled_from([[], [""]]),
)
def test_votes_survive_any_way_of_saving(
    save, L, delimiter, end, encoding, silent, classes, quoting, title, trail
):
    L, text = [[0, 1, 2], [2, 0, 1], [1, 2, 0], *L], io.StringIO()
    body = [[f"{i:03}", *([*classes, silent][vote] for vote in row), *trail] for i, row in enumerate(L)]
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([*title, ["id", "a", "b", "c", *trail], *body])
    votes = read_votes(save(text.getvalue(), encoding=encoding))
    assert (np.asarray(votes).tolist(), votes.items.tolist()) == (L, [row[0] for row in body])


@seeded
@given(st.lists(ids, min_size=1, max_size=6, unique=True), st.sampled_from(["csv", "tsv", "parquet", "xlsx"]))
def test_any_id_survives_writing_and_reading(tmp_path, items, suffix):
    write_table(pd.DataFrame({"id": items, "a": 0, "b": 1, "c": 1}), tmp_path / f"v.{suffix}")
    assert read_votes(tmp_path / f"v.{suffix}").items.tolist() == items


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A small valid file for each reader, by name, with the reader."""
    folder = tmp_path_factory.mktemp("samples")
    L = pgmws.synthetic.independent(30, 4, random_state=0).L
    frame = pd.DataFrame(L, columns=list("abcd")).assign(id=range(30), gold=1)
    readers = {"v.npz": read_votes, "m.npz": pgmws.load, "k.csv": read_keywords, "train.json": read_votes}
    for name in ("v.csv", "v.csv.gz", "v.parquet", "v.xlsx"):
        write_table(frame, folder / name)
        readers[name] = read_votes
    for name in ("g.graphml", "g.gml", "g.json", "g.csv"):
        write_graph(nx.Graph([("a", "b", {"weight": 0.5})]), folder / name)
        readers[name] = read_graph
    np.savez_compressed(folder / "v.npz", L=L)
    pgmws.LabelModel().fit(L).save(folder / "m.npz")
    (folder / "k.csv").write_text("keyword,label\nfree,spam\nsong,ham\n")
    (folder / "train.json").write_text('{"0": {"label": 1, "weak_labels": [0, 1], "data": {"text": "hi"}}}')
    (folder / "gold.csv.gz").write_bytes(gzip.compress(b"id,gold\n0,1\n"))
    votes = read_votes(folder / "v.csv")
    readers["gold.csv.gz"] = lambda path: read_gold(path, votes)
    return [
        (name, (folder / name).read_bytes(), read)
        for name, read in readers.items()
        if read(folder / name) is not None
    ]


@settings(seeded, max_examples=300)
@given(st.data())
def test_damage_gives_a_result_or_a_value_error(save, samples, data):
    name, contents, read = data.draw(st.sampled_from(samples))
    start = data.draw(st.integers(0, len(contents)))
    gap = data.draw(st.sampled_from([0, 1, 4, len(contents)]))
    path = save(contents[:start] + data.draw(st.binary(max_size=4)) + contents[start + gap :], name)
    with contextlib.suppress(ValueError):
        assert read(path) is not None
