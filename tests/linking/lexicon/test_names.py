from remapcli.levels import create_pipeline
from remapcli.linking.name_lookup import resolve_names
from tests.helpers.projects import format_tsv


def test_resolve_names_agrees_with_linking(make_project):
    project = make_project(
        lexicon=format_tsv("concept_id term", ("A", "iron deficiency"), "B SAD", "B winter", "C sad", "D MI")
    )
    terms = create_pipeline(project).ensure_artifacts("lexicon")["lexicon"].read("terms")
    concept_ids = resolve_names(["Iron-Deficiencies", "SAD", "Sad", "mi", "iron"], terms)
    assert concept_ids == {"Iron-Deficiencies": "A", "SAD": "B", "Sad": "C", "mi": "D"}
