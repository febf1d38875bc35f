PMC_ID_ELEMENT = '<article-id pub-id-type="pmc">7</article-id>'
PMID_ELEMENT = '<article-id pub-id-type="pmid">9</article-id>'


def format_article(id_elements, article_type="review-article"):
    return (
        f'<article article-type="{article_type}"><front><article-meta>{id_elements}'
        "<abstract><sec><title>Aim</title>"
        '<p>TNF-&alpha; rose [<xref ref-type="bibr">1</xref>].</p></sec></abstract>'
        "</article-meta></front>"
        "<sub-article><body><p>A review.</p></body></sub-article></article>"
    )


def test_read_jats_keeps_id_abstract_entities_and_retraction(parse_file):
    articles = (
        format_article(PMC_ID_ELEMENT + PMID_ELEMENT)
        + format_article(PMC_ID_ELEMENT)
        + format_article("", "retracted-article")
    )
    pages = parse_file("a.xml", f'<!DOCTYPE a SYSTEM "none.dtd"><pmc-articleset>{articles}</pmc-articleset>')
    assert [(page.id, page.to_document().retracted) for page in pages] == [
        ("9", False),
        ("PMC7", False),
        ("a.xml#3", True),
    ]
    assert pages[0].to_document().sections == [("Abstract > Aim", "TNF-α rose [1].")]
