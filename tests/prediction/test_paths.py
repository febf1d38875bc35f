from remapcli.prediction.paths import PathFinder


def create_path_finder(*edges):
    return PathFinder((head, "causes", tail) for head, tail in edges)


def test_get_direct_edges_keeps_stored_direction():
    path_finder = create_path_finder("ab", "bc")
    assert path_finder.get_direct_edges("b", "a") == [("a", "causes", "b")]
    assert path_finder.get_direct_edges("a", "c") == []


def test_find_paths_orders_by_length_and_then_by_degree():
    # From s to t: directly, through a (degree 3), through b (degree 2), and through c and d.
    path_finder = create_path_finder("st", "sa", "at", "ax", "sb", "bt", "sc", "cd", "dt")
    paths = path_finder.find_paths("s", "t", 5)
    assert ["".join(path["concepts"]) for path in paths] == ["sbt", "sat", "scdt"]
    assert path_finder.find_paths("s", "t", 1) == paths[:1]
