import pytest

from remapcli import RemapError
from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.tables.reader import has_columns, read_rows
from tests.helpers.tables import OPTIONAL_COLUMNS, REQUIRED_COLUMNS


@pytest.fixture
def read_content(tmp_path):
    """Write text or bytes to a file, and return its rows."""

    def write_and_read(content):
        path = tmp_path / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [row for _, row in read_rows(path, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)]

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        "concept_id\tterm\n007\tNA\nB\tpain, chest\n",
        "\ufeffconcept_id\tterm\r\n007\tNA\r\nB\tpain, chest",
        "concept_id\tterm\r007\tNA\rB\tpain, chest\r",
        'Concept ID,Term\n007,NA\nB,"pain, chest"\n',
        'CUI, term\n007, NA\nB, "pain, chest"\n',
        "sep=;\nconcept_id;term;;\n007;NA;;\n;;;\nB;pain, chest;;\n",
        '"concept_id"\t"term"\n"007"\t"NA"\n"B"\t"pain, chest"\n',
        "My terms\n\n\tterm\textra\tconcept_id \n0\t NA\tx\t007\n\n# a comment\n1\tpain, chest\t\tB\n",
        "#concept_id\tterm\n007\tNA\nconcept_id\tterm\nB\tpain, chest\n",
    ],
)
def test_read_rows_gives_same_rows_for_each_dialect(read_content, content):
    assert read_content(content) == [["007", "NA", ""], ["B", "pain, chest", ""]]


def test_read_rows_allows_tab_and_newline_in_quoted_tsv_cell(read_content):
    rows = read_content('concept_id\tterm\tnote\nA\t"a\tb"\tx\nB\t"c\n\nd ""e"""\ty\nC\t"open\n"D"\t6"\n')
    assert rows == [["A", "a\tb", "x"], ["B", 'c\n\nd "e"', "y"], ["C", '"open', ""], ["D", '6"', ""]]


def test_read_rows_keeps_unpaired_tsv_quote_as_text(read_content):
    rows = read_content('concept_id\tterm\nA\t"pink eye\nB\t"a" or "b"\nC\t"the ""flu"""\n')
    assert [term for _, term, _ in rows] == ['"pink eye', '"a" or "b"', 'the "flu"']


def test_read_rows_keeps_rows_between_unpaired_quotes(read_content):
    rows = read_content('cui\tterm\nA\t"open\nB\tgout\nC\t6"\n')
    assert [term for _, term, _ in rows] == ['"open', "gout", '6"']


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("A\tgout\n", "line 1: no header names the columns concept_id, term"),
        ("", "no header"),
        ("concept_id\tterm\nA\tgout\nB\n", "line 3: the term is missing"),
        ("concept_id,term\nA,pain, chest\n", "line 2: the row has 3 cells, but the header has 2"),
        ('concept_id,term\nA,gout\nB,"pink eye\nC,acne\n', "line 3: a quote is unbalanced"),
        ("concept_id\tterm\tterm\n", "two columns are named term"),
        ("concept_id\tterm\nA\tMénière\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("concept_id\tterm\n".encode("utf-16"), "Save the file as UTF-8"),
    ],
)
def test_read_rows_rejects_malformed_table_with_line_number(read_content, content, expected_message):
    with pytest.raises(RemapError, match=expected_message):
        read_content(content)


def test_read_rows_finds_header_in_or_after_comments(read_content):
    preamble = "# terms, in part\n" * 200 + "# Fields:\n"
    expected = [["A", "gout", ""]]
    assert read_content(preamble + "# concept_id\tterm\n#\nA\tgout\n") == expected
    assert read_content(preamble + "# concept_id, term\nterm,cui\n# more, later\ngout,A\n") == expected


@pytest.mark.parametrize("delimiter", ",\t")
def test_read_rows_allows_article_in_one_cell(read_content, delimiter):
    article = 'Gout, "the disease of kings".\n\n' * 200_000 + "a\ttable\nThe end."
    escaped_article = article.replace('"', '""')
    rows = read_content(f'cui{delimiter}term\nA{delimiter}"{escaped_article}"\nB{delimiter}x\n')
    assert rows == [["A", article, ""], ["B", "x", ""]]


def test_read_rows_skips_each_kind_of_malformed_row(tmp_path, monkeypatch):
    monkeypatch.setattr("remapcli.readers.tables.delimited.MAX_RECORD_BYTES", 100)
    path = tmp_path / "table.csv"
    malformed_lines = [b"B,a,b", b"B,", b'B,"open', b"B,caf\xe9", b"B,\0", b"B," + b"x" * 101]
    path.write_bytes(b"cui,term\n" + b"".join(line + b"\nA,gout\n" for line in malformed_lines))
    error_policy = ErrorPolicy(skip_malformed=True)

    rows = list(read_rows(path, REQUIRED_COLUMNS, error_policy=error_policy))

    assert rows == [(line_number, ["A", "gout"]) for line_number in range(3, 14, 2)]
    assert [line_number for _, line_number, _ in error_policy.skipped_records] == list(range(2, 13, 2))
    expected_messages = ["3 cells", "is missing", "unbalanced", "UTF-8", "UTF-8", "larger than"]
    for expected, (_, _, message) in zip(expected_messages, error_policy.skipped_records, strict=True):
        assert expected in message


def test_has_columns_checks_header(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Title\nTerm;CUI\n")
    assert has_columns(path, REQUIRED_COLUMNS)
    assert not has_columns(path, {"term": (), "parent": ()})
