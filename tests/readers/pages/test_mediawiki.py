import bz2
from xml.sax.saxutils import escape

from tests.readers.pages.passages import list_passage_texts


def format_dump_page(title, *revision_texts, namespace=0, extra_markup=""):
    revisions = "".join(f"<revision><text>{escape(text)}</text></revision>" for text in revision_texts)
    return f"\n<page><title>{title}</title><ns>{namespace}</ns>{extra_markup}{revisions}</page>"


def test_read_dump_yields_latest_revision_of_articles_only(parse_file):
    dump = (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/"><siteinfo><dbname>med</dbname></siteinfo>'
        + format_dump_page("Podagra", "#REDIRECT [[Gout]]", extra_markup='<redirect title="Gout"/>')
        + format_dump_page("Talk:Gout", "Chat", namespace=1)
        + format_dump_page("Gout", "Old", "New")
        + "</mediawiki>"
    )
    (page,) = parse_file("med.xml-p1p9.bz2", bz2.compress(dump.encode()))
    assert (page.id, page.title, page.line_number) == ("med:Gout", "Gout", 4)
    assert list_passage_texts([page]) == ["New"]
