import json
import shutil

import pytest

from tests.helpers.projects import list_imported_modules, update_config


def test_help_imports_no_heavy_library():
    heavy_libraries = {"torch", "transformers", "spacy", "polars", "pyarrow", "numpy"}
    assert list_imported_modules(["--help"]).isdisjoint(heavy_libraries)


def test_quickstart_commands_build_intermediate_stages(
    example_directory, run_cli, monkeypatch, encoder_directory
):
    shutil.rmtree(example_directory / "artifacts")
    (example_directory / "remap.toml").unlink()
    monkeypatch.chdir(example_directory)
    assert run_cli("init").status == 0
    update_config(example_directory, model={"encoder": encoder_directory}, train={"graph": {"epochs": 1}})

    corpus_result = run_cli("build-corpus")
    assert corpus_result.status == 0
    assert corpus_result.out == ""
    assert "29  documents" in corpus_result.err

    link_result = run_cli("link-entities")
    assert link_result.status == 0
    assert link_result.out == ""
    assert "corpus: building" not in link_result.err

    train_result = run_cli("train", "--variant", "B")
    assert train_result.status == 0
    assert train_result.out == "models/001-B\n"
    assert "cooccurrence: building" in train_result.err
    assert "unaligned" in train_result.err

    evaluate_result = run_cli("evaluate", "--gold", "annotated.tsv")
    assert evaluate_result.status == 0
    views = [line.split()[0] for line in evaluate_result.out.splitlines() if " micro " in line]
    assert views == ["text", "graph", "fused"]


def test_directory_option_is_accepted_before_and_after_command(example_directory, run_cli):
    output = run_cli("build-bags", "-C", "example").out
    assert output.startswith("dataset")
    assert run_cli("-C", "example", "build-bags").out == output


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("documents", {"doc_id", "text"}),
        ("sentences", {"doc_id", "start", "end", "text"}),
        ("mentions", {"doc_id", "start", "end", "text", "concept_id", "nested", "negated"}),
        ("triplets", {"head", "relation", "tail", "sources"}),
    ],
)
def test_show_prints_all_rows_as_json_and_twenty_as_table(example_directory, run_cli, table, columns):
    json_lines = run_cli("show", table, "-C", example_directory, "--json").out.splitlines()
    assert len(json_lines) > 20
    assert all(columns <= json.loads(line).keys() for line in json_lines)
    assert len(run_cli("show", table, "-C", example_directory).out.splitlines()) == 21


def test_show_and_error_messages_escape_control_characters(make_project, run_cli):
    project = make_project(
        corpus=["Red \x1b[31m and \x9b2J text."], triplets="head,relation,tail\na,\x1b[2J,b\n"
    )
    output = run_cli("show", "sentences", "-C", project.root).out
    output += run_cli("show", "sentences", "-C", project.root, "--json").out
    output += run_cli("merge-triplets", "-C", project.root).err
    assert output.count("Red") == 2
    assert set(output).isdisjoint("\x1b\x9b")


def test_explain_and_predict_escape_control_characters(trained_directory, run_cli):
    (trained_directory / "corpus/a.txt").write_text("Gout \x1b[2J causes \u202e tremor \x07 in adults.")
    for arguments in (["explain", "gout", "tremor"], ["predict", "--concept", "tremor", "--limit", "999"]):
        output = run_cli(*arguments, "-C", trained_directory).out
        assert "\\x1b[2J" in output
        assert set(output).isdisjoint("\x1b\x07\u202e")


def test_build_corpus_saves_splitter_and_keeps_config_comments(example_directory, run_cli):
    config_path = example_directory / "remap.toml"
    config_path.write_text('# comment\n[inputs]\ncorpus = "corpus"\nlexicon = "lexicon.tsv"\n')
    assert run_cli("build-corpus", "-C", example_directory, "--splitter", "nltk").status == 1
    assert run_cli("build-corpus", "-C", example_directory, "--splitter", "spacy:sentencizer").status == 0
    assert "corpus: " not in run_cli("link-entities", "-C", example_directory).err
    assert config_path.read_text().startswith("# comment\n")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["status"], "has no remap.toml. Run `remap init`"),
        (["-C", "nowhere", "status"], "nowhere"),
        (["show", "mention", "-C", "example"], "Did you mean 'mentions'"),
        (["evaluate", "-C", "example", "--gold", "none.tsv"], "no such gold file"),
    ],
)
def test_user_error_prints_one_line_to_stderr(example_directory, run_cli, arguments, expected_message):
    result = run_cli(*arguments)
    assert result.status == 1
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert expected_message in result.err
