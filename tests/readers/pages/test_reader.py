import time

import pytest

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import RemapError
from remapcli.readers.pages.reader import (
    FORMAT_BY_ROOT_TAG,
    FORMAT_BY_SUFFIX,
    PAGE_READERS,
    detect_page_format,
)
from remapcli.readers.pages.types import MAX_PAGE_BYTES
from tests.readers.pages.passages import list_passage_texts, summarize_passages

WIKITEXT = """'''Gout''' is an [[arthritis|arthritic]] disease.<ref>{{cite|x=''y}}</ref>
[[File:Toe.jpg|thumb|A toe]]
== Causes ==
=== Common ===
* Diet
** Beer
** Low B<sub>12</sub>
* [[obesity]]{{citation needed}}
== Mimics ==
{| class="wikitable"
! Name !! Clue
|-
| Pseudogout || Knee
|}
== References ==
* Doe 2001
[[Category:Joints]]
"""
HTML_TABLE = "<table><tr><th>Name</th><th>Clue</th></tr><tr><td>Pseudogout</td><td>Knee</td></tr></table>"
GOUT_PAGE_BY_FILE_NAME = {
    "gout.html": f"""<title>Gout | Clinic</title><header><h1>Clinic</h1></header><nav><ul><li>Home</ul></nav>
        <h1>Gout</h1><script>var x</script><div id="toc"><ul><li>Causes</ul></div>
        <p><b>Gout</b> is an arthritic\ndisease.<sup><a href="#1">1</a></sup>
        <h2>Causes<span class="mw-editsection">[edit]</span></h2><h3>Common</h3>
        <ul><li>Diet<ul><li>Beer<li>Low B<sub>12</sub></ul><li>obesity</ul><aside><h2>Ad</h2>Buy</aside>
        <h2>Mimics</h2>{HTML_TABLE}<h2>References</h2><ol><li>Doe 2001</ol><footer>About</footer>""",
    "gout.md": "---\ntitle: Gout\n---\n**Gout** is an arthritic\ndisease.[^1]\n\n## Causes\n### Common\n"
    "- Diet\n  - Beer\n  - Low B<sub>12</sub>\n\n- [obesity](o.md)\n\n## Mimics\n"
    "| Name | Clue |\n|---|---|\n| Pseudogout | Knee |\n\n## References\n1. Doe 2001\n\n[^1]: Doe\n",
    "Gout.wiki": WIKITEXT,
    "gout.xml": f"""<article><front><article-meta><title-group><article-title>Gout</article-title>
        </title-group></article-meta></front>
        <body><p><bold>Gout</bold> is an arthritic disease.<xref ref-type="bibr">1</xref></p>
        <sec><label>1</label><title>Causes</title><sec><title>Common</title><list><list-item><p>Diet</p><list>
        <list-item><p>Beer</p></list-item><list-item><p>Low B<sub>12</sub></p></list-item></list></list-item>
        <list-item><label>b</label><p>obesity</p></list-item></list></sec></sec>
        <sec><title>Mimics</title><table-wrap>{HTML_TABLE}</table-wrap></sec></body>
        <back><ref-list><ref>Doe 2001</ref></ref-list></back></article>""",
}


@pytest.mark.parametrize("has_bom_and_crlf", [False, True])
@pytest.mark.parametrize("file_name", GOUT_PAGE_BY_FILE_NAME)
def test_read_pages_gives_same_page_for_every_format(parse_file, file_name, has_bom_and_crlf):
    content = GOUT_PAGE_BY_FILE_NAME[file_name]
    if has_bom_and_crlf:
        content = "\ufeff" + content.replace("\n", "\r\n")
    (page,) = parse_file(file_name, content)
    assert page.title == "Gout"
    assert summarize_passages(page) == [
        ("paragraph", "", "Gout is an arthritic disease."),
        ("item", "Causes > Common", "Diet"),
        ("item", "Causes > Common", "Beer", "Diet"),
        ("item", "Causes > Common", "Low B12", "Diet"),
        ("item", "Causes > Common", "obesity"),
        ("header", "Mimics", "Name"),
        ("header", "Mimics", "Clue", "Name"),
        ("cell", "Mimics", "Pseudogout", "Name"),
        ("cell", "Mimics", "Knee", "Pseudogout", "Clue"),
    ]
    assert ("Causes > Common", "obesity") in page.to_document().sections


@pytest.mark.parametrize("format_name", sorted({*FORMAT_BY_SUFFIX.values(), *FORMAT_BY_ROOT_TAG.values()}))
def test_page_readers_resolve_every_detectable_format(format_name):
    assert callable(PAGE_READERS.load_reader(format_name))


@pytest.mark.parametrize("file_name", ["a.html", "a.md"])
def test_read_pages_rejects_invalid_utf8_unless_skipped(parse_file, file_name):
    content = '<meta charset="utf-8"><p>Ménière'.encode("cp1252")
    with pytest.raises(RemapError, match="Save the file as UTF-8"):
        parse_file(file_name, content)
    error_policy = ErrorPolicy(skip_malformed=True)
    assert parse_file(file_name, content, error_policy) == []
    assert len(error_policy.skipped_records) == 1


@pytest.mark.parametrize(
    ("file_name", "markup", "repeat_count"),
    [
        ("a.html", "<div>", 300),
        ("a.html", "<nav>", 50_000),
        ("a.html", "<ul><li>", 150),
        ("a.html", "<table><tr><td colspan=2>", 300),
        ("a.md", "> ", 5000),
        ("a.wiki", "{{a|", 50_000),
        ("a.wiki", "<div>", 50_000),
        ("a.wiki", "*", 5000),
        ("a.md", "x", MAX_PAGE_BYTES),
    ],
)
def test_read_pages_quickly_rejects_page_over_limit(parse_file, file_name, markup, repeat_count):
    content = markup * repeat_count + "end"
    start_time = time.process_time()
    with pytest.raises(RemapError, match=r"nested more than|larger than"):
        parse_file(file_name, content)
    assert time.process_time() - start_time < 5
    error_policy = ErrorPolicy(skip_malformed=True)
    assert parse_file(file_name, content, error_policy) == []
    assert len(error_policy.skipped_records) == 1


def test_read_pages_rejects_other_formats(parse_file, tmp_path):
    with pytest.raises(RemapError, match="a page must end in"):
        parse_file("a.xml", "<PubmedArticleSet/>")
    assert detect_page_format(tmp_path / "a.xml") is None
    assert detect_page_format(tmp_path / "a.txt") is None


def test_read_pages_accepts_empty_file(parse_file):
    assert list_passage_texts(parse_file("empty.html", "")) == []
