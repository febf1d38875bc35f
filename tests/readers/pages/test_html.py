import pytest

from tests.readers.pages.passages import list_passage_texts


@pytest.mark.parametrize(
    "markup",
    [
        "<body><p>one</p></body></html><p>two",
        "<ul>one<li>two</ul>",
        "<ul><li>one</li>two</ul>",
        "<li>one</li>two",
        "<table>one<tr><td>two</table>",
        "<table><form><tr><td>one<td>two</form></table>",
        '<div class="sidebar"><main>one<p>two</main></div>',
    ],
)
def test_read_html_keeps_all_text_of_irregular_markup(parse_file, markup):
    assert list_passage_texts(parse_file("a.html", markup)) == ["one", "two"]


@pytest.mark.parametrize(
    "content", ["<p>Ménière".encode(), '<meta charset="windows-1252"><p>Ménière'.encode("cp1252")]
)
def test_read_html_decodes_declared_charset_or_utf8(parse_file, content):
    assert list_passage_texts(parse_file("a.html", content)) == ["Ménière"]
