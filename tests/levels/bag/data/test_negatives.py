import remapcli
from tests.helpers.projects import append_text, collect_pairs, format_tsv, read_table_rows, update_config


def test_ancestor_pair_at_any_depth_is_never_negative_but_may_be_positive(example_directory):
    def read_example_pairs():
        project = update_config(example_directory, negatives={"ratio": 99})
        return collect_pairs(read_table_rows(project, "examples"))

    negative_pair = {"EX:fever", "EX:cough"}
    positive_pair = {"EX:migraine", "EX:headache"}
    assert negative_pair in read_example_pairs()
    parent_edges = [
        "EX:fever middle",
        "middle EX:cough",
        "EX:cough EX:fever2",
        "EX:fever2 middle",
        "EX:migraine EX:headache",
    ]
    append_text(example_directory / "hierarchy.tsv", format_tsv(*parent_edges))
    assert negative_pair not in read_example_pairs()
    assert positive_pair in read_example_pairs()


def test_record_sampler_without_records_warns_and_samples_uniformly(example_directory, caplog):
    project = update_config(example_directory, inputs={"ehr": []}, negatives={"record_share": 1})
    assert remapcli.sample_negatives(project).manifest.counts["training negatives drawn uniformly"] > 0
    assert "no patient records" in caplog.text
    assert "drawn uniformly" in caplog.text
