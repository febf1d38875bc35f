from tests.helpers.literature import (
    STRUCTURED_ABSTRACT,
    format_article,
    format_pubmed_xml,
    read_document_texts,
    write_corpus,
)
from tests.helpers.projects import read_table_rows


def test_pubmed_reads_inline_markup_and_all_abstract_sections(make_project):
    abstract = (
        "<Abstract><AbstractText>Low B<sub>12</sub> causes <i>anemia</i>.</AbstractText>"
        '<AbstractText Label="RESULTS"><i>E.</i> <i>coli</i> &lt; 5 &#x3bc;g\n   grew.</AbstractText>'
        "<CopyrightInformation>Copyright us.</CopyrightInformation></Abstract>"
    )
    project = write_corpus(
        make_project, {"a.xml": format_pubmed_xml(format_article(1, "On <b>B</b>. Part two", abstract))}
    )
    assert read_table_rows(project, "sentences", "doc_id", "heading", "is_title", "text") == [
        ("1", "", True, "On B. Part two"),
        ("1", "", False, "Low B12 causes anemia."),
        ("1", "RESULTS", False, "E. coli < 5 μg grew."),
    ]


def test_pubmed_reads_mathml_with_namespace_declared_on_root(make_project):
    formula = "<m:math>\n <m:mi>O</m:mi>\n <m:mn>2</m:mn>\n <m:annotation>O_2</m:annotation>\n</m:math>"
    text = format_pubmed_xml(format_article(1, f"Low {formula} harms &alpha; cells."))
    text = text.replace(
        "<PubmedArticleSet>", '<PubmedArticleSet xmlns:m="http://www.w3.org/1998/Math/MathML">'
    )
    assert read_document_texts(write_corpus(make_project, {"a.xml": text})) == [
        ("1", "Low O2 harms α cells.")
    ]


def test_pubmed_book_title_falls_back_from_chapter_to_book(make_project):
    book = (
        "<PubmedBookArticle><BookDocument><PMID>{}</PMID><Book><BookTitle>Joints</BookTitle></Book>{}"
        "<Abstract><AbstractText>Gout hurts.</AbstractText></Abstract></BookDocument></PubmedBookArticle>"
    )
    project = write_corpus(
        make_project,
        {"a.xml": format_pubmed_xml(book.format(1, "<ArticleTitle>Gout</ArticleTitle>"), book.format(2, ""))},
    )
    assert read_document_texts(project) == [("1", "Gout\nGout hurts."), ("2", "Joints\nGout hurts.")]


def test_pubmed_uses_english_other_abstract_only_if_abstract_is_missing(make_project):
    other_abstracts = "".join(
        f'<OtherAbstract Language="{language}"><AbstractText>{text}</AbstractText></OtherAbstract>'
        for language, text in (("ger", "Gicht."), ("eng", "Gout."))
    )
    project = write_corpus(
        make_project,
        {
            "a.xml": format_pubmed_xml(
                format_article(1, "A", citation_xml=other_abstracts),
                format_article(2, "B", STRUCTURED_ABSTRACT, citation_xml=other_abstracts),
            )
        },
    )
    assert read_document_texts(project) == [("1", "A\nGout."), ("2", "B\nFind the cause.\nLead causes gout.")]


def test_pubmed_reads_concatenated_files_comments_and_declared_encoding(make_project):
    concatenated_xml = format_pubmed_xml(
        format_article(1, "A"), f"<!-- {format_article(2, 'B')} -->"
    ) + format_pubmed_xml(format_article(3, "<![CDATA[<C>]]>"))
    latin1_xml = (
        format_pubmed_xml(format_article(4, "Ménière")).replace("utf-8", "iso-8859-1").encode("latin-1")
    )
    files = {
        "a.xml": "\ufeff" + concatenated_xml + "<!-- end -->",
        "b.xml": latin1_xml,
        "c.xml": "<PubmedArticleSet/>\n",
    }
    assert read_document_texts(write_corpus(make_project, files)) == [
        ("1", "A"),
        ("3", "<C>"),
        ("4", "Ménière"),
    ]
