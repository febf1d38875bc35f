from tests.readers.pages.passages import summarize_passages


def test_extract_passages_nests_plain_text_items_by_marker_style(parse_file):
    (page,) = parse_file("a.html", "<p>E. coli hurts.<p>1. Viral<pre> a. Flu\n b. Mumps</pre><p>2. Gout")
    assert summarize_passages(page) == [
        ("paragraph", "", "E. coli hurts."),
        ("item", "", "1. Viral", "E. coli hurts."),
        ("item", "", "a. Flu", "E. coli hurts.", "1. Viral"),
        ("item", "", "b. Mumps", "E. coli hurts.", "1. Viral"),
        ("item", "", "2. Gout", "E. coli hurts."),
    ]


def test_extract_passages_keeps_row_and_column_across_rowspan(parse_file):
    (page,) = parse_file("a.html", "<table><tr><th>A<th>B<tr><td rowspan=2>x<td>y<tr><td>z</table>")
    assert summarize_passages(page)[-1] == ("cell", "", "z", "x", "B")
