from remapcli.comparison.experiments import parse_grid


def test_parse_grid_reads_toml_values_and_unquoted_strings():
    grid = parse_grid(["a=1e-3, 2", "b = linear,tucker", 'c=["x"],["x","y"]', "d=true"])
    assert grid == {"a": [1e-3, 2], "b": ["linear", "tucker"], "c": [["x"], ["x", "y"]], "d": [True]}
