"""A column's role comes from an option, a name or the nodes' ids, and no real row is dropped on a guess."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from own_files import edge_ids, group_of, read
from scipy import sparse

import fairadj_jax as fj

PAIRS = [(1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6), (6, 7), (2, 7)]
GENDERS = dict(zip(range(1, 8), "FFFMMMF", strict=True))
NODES = "id,gender\n" + "".join(f"{node},{gender}\n" for node, gender in GENDERS.items())


def rows(layout, pairs=PAIRS):
    return "".join(
        layout.format(u=u, v=v, n=n, w=n % 3 + 1, t=100 + n) + "\n" for n, (u, v) in enumerate(pairs)
    )


def assert_is_the_graph(graph):
    assert edge_ids(graph) == {frozenset(map(str, pair)) for pair in PAIRS}
    assert group_of(graph) == {str(node): gender for node, gender in GENDERS.items()}


EDGE_LISTS = {
    "a time in front": rows("{t} {u} {v} a b"),
    "a relation between": rows("{u}\tlikes\t{v}"),
    "one numbered relation between": rows("{u},1,{v}"),
    "small weights behind": rows("{u} {v} {w}"),
    "numbered twins": "created|Person1Id|Person2Id\n" + rows("2020-01-0{w}|{u}|{v}"),
    "dates called from and to": "from,to,who,whom\n" + rows("2020-01-01,2021-01-01,{u},{v}"),
    "a count in front": "count,who,whom\n" + rows("{w},{u},{v}"),
    "spark": "relationship,dst,src\n" + rows("{w},{v},{u}"),
    "recbole": "rating:float\tsource_id:token\ttarget_id:token\n" + rows("{w}\t{u}\t{v}"),
    "pykeen": "head_id,relation_id,tail_id\n" + rows("{u},{n},{v}"),
    "neo4j": ":START_ID(Person),since:int,:END_ID(Person),:TYPE\n" + rows("{u},{n},{v},KNOWS"),
    "gephi": "Id,Source,Target,Type,Label,Weight\n" + rows("{n},{u},{v},Undirected,,1"),
    "networkx": rows("{u} {v} {{'weight': {w}, 'kind': 'old friend'}}"),
    "networkx with commas": rows("{u},{v},{{'weight': np.float64({w}), 'a': 1}}"),
    "networkx with dates": rows("{u} {v} {{'day': datetime.date(2020, 1, {w})}}"),
    "no size line": "%%MatrixMarket matrix coordinate pattern general\n" + rows("{u} {v}"),
    "no size line, weighted": "%MatrixMarket matrix coordinate real general\n" + rows("{u} {v} {w}"),
    "konect": "% sym unweighted\n% 9 7 7\n" + rows("{u} {v}"),
    "a count line": "7 9\n" + rows("{u} {v}"),
    "a comment as wide as a row": "#our club\n" + rows("{u} {v}") + "# end\n",
    "a total": "source,target,weight\n" + rows("{u},{v},{w}") + "Total,,4\n",
}


@pytest.mark.parametrize("layout", EDGE_LISTS)
def test_edge_lists(tmp_path, layout):
    assert_is_the_graph(read(tmp_path, EDGE_LISTS[layout], NODES))


@pytest.mark.parametrize(
    "header", ["user_id:token\tgender:token", "personId:ID(Person)\tgender:string", "Id\tGender"]
)
def test_node_tables_of_other_programs(tmp_path, header):
    nodes = NODES.replace("id,gender", header).replace(",", "\t")
    assert_is_the_graph(read(tmp_path, rows("{u} {v}"), nodes))


@pytest.mark.parametrize("layout", ["{n} {u} {v}", "{u} {w} {v}", "{w} {u} {v}"])
def test_three_columns_that_could_each_be_an_end_are_not_chosen_by_position(tmp_path, layout):
    nodes = NODES + "0,F\n8,M\n"
    with pytest.raises(fj.InputError, match="name both ends with source and target"):
        read(tmp_path, rows(layout), nodes)


def test_naming_the_times_leaves_the_ends(tmp_path):
    assert read(tmp_path, rows("{n} {u} {v}"), NODES + "0,F\n8,M\n", timestamp="0").num_edges == len(PAIRS)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("name", ["#ann", "%20ann", "##ann", "Total", "sum"])
def test_an_id_that_looks_like_a_comment_or_a_total_keeps_its_rows(tmp_path, separator, name):
    pairs = [(name, "2"), ("2", "3"), (name, "4"), ("3", "4"), (name, "3")]
    nodes = rows("{u},{v}", [("2", "1"), ("3", "0"), ("4", "1"), (name, "0")]).replace(",", separator)
    graph = read(tmp_path, rows("{u}" + separator + "{v}", pairs), nodes, "1")
    assert edge_ids(graph) == set(map(frozenset, pairs))


def test_a_first_edge_that_equals_the_counts_is_kept(tmp_path, caplog):
    assert read(tmp_path, "7 2\n1 2\n3 4\n", NODES).num_edges == 3
    assert "line 1 is read as an edge" in caplog.text


@pytest.mark.parametrize("line", ["Total,", "Total,7", "# a note,in the table"])
def test_a_line_that_no_edge_names_and_no_node_resembles_is_skipped(tmp_path, caplog, line):
    assert_is_the_graph(read(tmp_path, rows("{u},{v}"), NODES + line + "\n"))
    assert "line 9: skipped 1 line" in caplog.text


def test_a_spreadsheets_title_above_nodes_without_a_header_is_no_node(tmp_path):
    assert_is_the_graph(read(tmp_path, rows("{u},{v}"), NODES.replace("id,gender", "Our club,"), "1"))


def test_an_isolated_node_called_total_stays(tmp_path):
    assert read(tmp_path, rows("{u},{v}"), NODES + "Total,F\n").num_nodes == 8


def test_a_row_of_sums_is_no_prediction(tmp_path):
    (tmp_path / "p.csv").write_text(
        "gender,label,prediction\n" + "F,1,1\nF,0,1\nM,1,0\nM,0,0\n" * 9 + "Total,18,18\n"
    )
    audit = fj.audit_predictions(tmp_path / "p.csv", sensitive="gender", statistics=fj.Statistics(min_cell=5))
    assert audit.metrics["sp_gap"].value == 1


WITHOUT_IDS = "gender\n" + "\n".join(GENDERS.values()) + "\n"


def test_rows_count_from_1_when_the_last_is_named_or_the_format_says_so(tmp_path):
    assert_is_the_graph(read(tmp_path, rows("{u} {v}"), WITHOUT_IDS))
    assert group_of(read(tmp_path, EDGE_LISTS["konect"], WITHOUT_IDS + "M\n"))["4"] == "M"


def test_rows_that_fit_from_0_and_from_1_need_the_option(tmp_path):
    files = (tmp_path, rows("{u} {v}"), WITHOUT_IDS + "M\n")
    with pytest.raises(fj.InputError, match="node_id=rows_from_0 or node_id=rows_from_1"):
        read(*files)
    assert [group_of(read(*files, node_id=f"rows_from_{first}"))["3"] for first in (0, 1)] == ["M", "F"]


def test_a_node_that_the_ids_lack_does_not_turn_them_into_row_numbers(tmp_path):
    with pytest.raises(fj.InputError, match=r"not in .*'5'"):
        read(tmp_path, rows("{u} {v}"), NODES.replace("id", "who").replace("5,", "50,"))


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gml, nx.write_gexf, nx.write_pajek])
def test_graph_formats_with_their_own_groups_or_a_node_table(tmp_path, write):
    graph = nx.Graph()
    graph.add_nodes_from((str(node), {"gender": gender}) for node, gender in GENDERS.items())
    graph.add_edges_from((str(u), str(v), {"weight": float(u)}) for u, v in PAIRS)
    write(graph, tmp_path / "graph")
    own = fj.read_graph(tmp_path / "graph", None, "gender", weight="weight")
    assert_is_the_graph(own)
    assert (own.features, own.edge_weights.sum()) == (None, sum(u for u, _ in PAIRS))
    assert_is_the_graph(read(tmp_path, (tmp_path / "graph").read_bytes(), NODES))
    with pytest.raises(fj.InputError, match="no direction"):
        fj.read_graph(tmp_path / "graph", None, "gender", directed=True)
    with pytest.raises(fj.InputError, match="cannot be read as"):
        read(tmp_path, (tmp_path / "graph").read_bytes()[: 60 if write is nx.write_pajek else -30], NODES)


def test_a_pajek_file_need_not_list_its_vertices(tmp_path):
    assert_is_the_graph(read(tmp_path, "*Vertices 7\n*Arcs\n" + rows("{u} {v}"), NODES))


@pytest.mark.parametrize("dense", [False, True])
def test_matrix_market(tmp_path, dense):
    matrix = sparse.coo_array((np.ones(len(PAIRS)), (np.array(PAIRS).T - 1).tolist()), (7, 7))
    scipy.io.mmwrite(file := io.BytesIO(), (matrix + matrix.T).toarray() if dense else matrix)
    assert_is_the_graph(read(tmp_path, file.getvalue(), WITHOUT_IDS))
    with pytest.raises(fj.InputError, match="Matrix Market"):
        read(tmp_path, file.getvalue()[:-14], NODES)


@pytest.mark.parametrize("form", ["headers", "unknown headers", "no headers", "parquet"])
def test_a_folder_of_parts(tmp_path, form):
    (folder := tmp_path / "edges").mkdir()
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.crc").write_bytes(b"\0\1")
    frame = pd.DataFrame(PAIRS, columns=["who", "whom"] if form == "unknown headers" else ["src", "dst"])
    for number, part in enumerate((frame[:4], frame[4:], frame[:0])):
        if form == "parquet":
            part.to_parquet(folder / f"part-{number}", index=False)
        elif len(part) or form != "unknown headers":
            part.to_csv(folder / f"part-{number}", index=False, header=form != "no headers")
    (tmp_path / "nodes.csv").write_text(NODES)
    assert_is_the_graph(fj.read_graph(folder, tmp_path / "nodes.csv", "gender"))


def test_a_partitioned_folder_gives_its_keys_and_messages_name_the_part(tmp_path):
    nodes = pd.read_csv(io.StringIO(NODES))
    nodes.to_parquet(tmp_path / "nodes", partition_cols=["gender"], basename_template="part-{i}", index=False)
    (folder := tmp_path / "edges").mkdir()
    (folder / "part-0").write_text(rows("{u},{v}"))
    assert_is_the_graph(fj.read_graph(folder, tmp_path / "nodes", "gender"))
    (folder / "part-1").write_text("3,1\n2,99\n")
    with pytest.raises(fj.InputError, match="part-1, line 2"):
        fj.read_graph(folder, tmp_path / "nodes", "gender")
    (folder / "part-1").write_text("3,1,5\n")
    with pytest.raises(fj.InputError, match="not parts of one table"):
        fj.read_graph(folder, tmp_path / "nodes", "gender")


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("% bip unweighted\n" + rows("{u} {v}"), "user_item"),
        ("%%MatrixMarket matrix coordinate pattern general\n6 7 9\n" + rows("{u} {v}"), "user_item"),
        ("*Vertices 7 3\n*Edges\n" + rows("{u} {v}"), "user_item"),
        ("user_id:token\titem_id:token\n" + rows("{u}\t{v}"), "user_item"),
        ("*Vertices 7\n*Arcslist\n1 2 3\n", "Arcslist is not read"),
        ('{"nodes": [{"id": 1}], "links": []}', "is JSON"),
        ('{"source": 1, "target": 2}\n{"source": 1, "target": 3}\n', "is JSON"),
        ("digraph G {\n1 -> 2;\n}", "is Graphviz DOT"),
        ("<!DOCTYPE html>\n<html></html>", "is XML or HTML"),
        ("DL n=7\nformat = edgelist1\ndata:\n1 2\n", "is UCINET DL"),
        (b"\x93NUMPY\x01\x00" + bytes(200), "binary file.*npy"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_what_is_not_read_is_named(tmp_path, edges, message):
    with pytest.raises(fj.InputError, match=message):
        read(tmp_path, edges, NODES)


def test_a_dict_of_series_is_aligned_by_index():
    gender = pd.Series(GENDERS)
    nodes = {"id": gender.index.to_series(), "gender": gender.sample(frac=1, random_state=0)}
    graph = fj.read_graph(pd.DataFrame(PAIRS, columns=["source", "target"]), nodes, "gender")
    assert group_of(graph) == GENDERS


def test_directed_edges_keep_their_direction(tmp_path):
    arcs = [(2, 1), (1, 2), (2, 1), (3, 1), (3, 3)]
    matrix = sparse.coo_array((np.ones(5), (np.array(arcs).T - 1).tolist()), (7, 7))
    named = nx.DiGraph(arcs)
    nx.set_node_attributes(named, {1: "F", 2: "M", 3: "F"}, "gender")
    for graph in (
        read(tmp_path, "target,source\n" + rows("{v},{u}", arcs), NODES, directed=True),
        fj.from_networkx(named, "gender", directed=True),
        fj.from_scipy(matrix, list(GENDERS.values()), directed=True),
    ):
        assert (graph.directed, graph.edges.tolist()) == (True, [[0, 1], [1, 0], [2, 0]])
