"""Gold labels, graphs and keyword tables."""

import gzip
import json

import networkx as nx
import numpy as np
import pytest

from pgmws.io import open_votes, read_gold, read_graph, read_keywords, read_votes, write_graph

FORMS = {
    "clean": lambda text: text.encode(),
    "excel": lambda text: text.replace(",", ";").replace("\n", ";\r\n").encode("cp1252"),
    "unicode text": lambda text: ("Title\n\n" + text.replace(",", "\t")).encode("utf-16"),
    "capitals": lambda text: "".join(
        [text.partition("\n")[0].upper(), "\n\n", text.partition("\n")[2]]
    ).encode(),
    "reversed": lambda text: "\n".join(",".join(row.split(",")[::-1]) for row in text.splitlines()).encode(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_reader_takes_tables_as_people_save_them(save, form):
    votes = read_votes(save("id,a,b\n007,café,tea\n7,tea,tea\n8,,café\n"))
    gold = read_gold(save(form("id,truth\n7,TEA\n007,Café \n8,NA\n"), "gold.csv"), votes)
    assert gold.tolist() == ["café", "tea", None]
    graph = read_graph(save(form("source,target,weight\nCafé,b,2.0\n"), "g.csv"), ["b", "café", "c"])
    assert nx.utils.edges_equal(graph.edges(data=True), [("café", "b", {"weight": 2})])
    keywords = read_keywords(save(form("keyword,label\ncafé,1.0\n007,0\nNA,1\n"), "k.csv"))
    assert keywords.to_dict("list") == {"keyword": ["café", "007", "NA"], "label": [1, 0, 1]}


@pytest.mark.parametrize("text", ["gold\n1\n\n0\n", ",y\n2,0\n0,1\n", "id,gold\n1,1\n2,-1\n3,0\n"])
def test_gold_for_votes_without_ids_goes_by_position(save, text):
    assert read_gold(save(text, "g.csv"), read_votes(save("a,b\n0,1\n1,1\n0,0\n"))).tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,gold\n7,1\n", "do not match"),
        ("gold\n1\n0\n", "no ids"),
        ("item,gold\n007,1\n007,0\n", "line 2: a later row"),
        ("item,gold\n007,2\n", "line 2: column 'gold' has '2'"),
        ("item,gold,truth\n007,1,1\n", "gold_column="),
        ("007,1\n008,0\n", "header_row=0"),
    ],
)
def test_gold_that_does_not_fit_is_refused(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_gold(save(text, "g.csv"), read_votes(save("item,worker,label\n007,w,0\n008,w,1\n")))


def test_gold_for_unknown_ids_is_pointed_out(save):
    with pytest.warns(UserWarning, match="1 id.*'z'"):
        read_gold(save("id,gold\nx,1\nz,0\n", "g.csv"), read_votes(save("id,a,b\nx,0,1\ny,1,1\n")))


NETWORKX = {
    "graphml": (nx.write_graphml, nx.read_graphml),
    "gexf": (nx.write_gexf, nx.read_gexf),
    "gml": (nx.write_gml, nx.read_gml),
    "json": (
        lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="links"))),
        lambda path: nx.node_link_graph(json.loads(path.read_text()), edges="edges"),
    ),
}


@pytest.mark.parametrize("suffix", [*NETWORKX, "csv", "xlsx", "parquet"])
def test_a_written_graph_reads_back_here_and_in_networkx(tmp_path, suffix):
    names = ["a b", 'é<&"', "007", 7, "lone"]
    graph = nx.empty_graph(names)
    graph.add_edge("a b", 'é<&"', weight=np.float32(0.5), kind="fixing", first='é<&"')
    graph.add_edge("007", 7, weight=2)
    write_graph(graph, path := tmp_path / f"g.{suffix}")
    kept = nx.Graph(
        (a, b, {k: v for k, v in d.items() if k != "id"})
        for a, b, d in read_graph(path, names).edges(data=True)
    )
    assert nx.utils.edges_equal(kept.edges(data=True), graph.edges(data=True))
    if suffix in NETWORKX:
        theirs = NETWORKX[suffix][1](path)
        assert (list(theirs), theirs["007"]["7"]["weight"]) == (list(map(str, names)), 2)


@pytest.mark.parametrize("suffix", [*NETWORKX, "edgelist", "txt"])
def test_a_graph_of_column_numbers_that_networkx_wrote(tmp_path, suffix):
    lists = {"edgelist": nx.write_edgelist, "txt": nx.write_weighted_edgelist}
    (lists.get(suffix) or NETWORKX[suffix][0])(
        nx.DiGraph([(2, 0, {"weight": 0.5})]), path := tmp_path / f"g.{suffix}"
    )
    zipped = path.with_name(f"{path.name}.gz")
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    for file in (path, zipped):
        assert read_graph(file, ["a", "b", "c"])["a"]["c"]["weight"] == 0.5


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("source,target\na,z\n", "g.csv", "node 'z'"),
        ("source,target\na,\n", "g.csv", "line 2 names only one"),
        ("source,target,weight\na,b,high\n", "g.csv", "weight 'high'"),
        ("p,q\na,b\n", "g.csv", "header_row=0"),
        ("a,b\n", "g.txt", "not two names"),
        ("<graphml", "g.graphml", "cannot be read"),
        ("", "g.gpickle", "Cannot tell the format"),
    ],
)
def test_a_faulty_graph_is_refused(save, text, name, message):
    with pytest.raises(ValueError, match=message):
        read_graph(save(text, name), ["a", "b"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("keyword,label\nfree,\n", "line 2 has no label"),
        ("keyword,label\nfree,1\nsong,ham\n", "line 3 has the label 'ham'"),
        ("phrases,label\nfree,1\n", "column of keywords"),
    ],
)
def test_a_faulty_keyword_table_is_refused(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_keywords(save(text))


def test_gexf_nodes_go_by_their_labels(tmp_path):
    graph = nx.Graph([(0, 1)])
    nx.set_node_attributes(graph, {0: "c", 1: "b"}, "label")
    nx.write_gexf(graph, tmp_path / "g.gexf")
    assert list(read_graph(tmp_path / "g.gexf", ["a", "b", "c"]).edges) == [("c", "b")]


@pytest.mark.parametrize("column", [None, "1"])
def test_gold_without_a_header_is_joined_on_its_other_column(save, column):
    options = {"header_row": 0, "worker_column": "0", "id_column": "1", "label_column": "2"}
    file = open_votes(save("w,1,0\nw,2,1\nw,3,1\n"), **options)
    assert read_gold(save("3,0\n1,1\n", "g.csv"), file, header_row=0, gold_column=column).tolist() == [
        1,
        -1,
        0,
    ]
