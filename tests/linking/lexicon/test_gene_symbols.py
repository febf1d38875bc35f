import pytest

from tests.linking.helpers import list_mentions

GENES = [
    "TP53|P53|tumor protein p53",
    "NFE2L2|NRF2|Nrf-2",
    "GABPA|NRF2",
    "BCL2",
    "BAX",
    "TNF|TNF-alpha",
    "IL6",
    "IL1B|interleukin 1 beta",
    "GSK3B",
    "MTOR",
    "MIR21",
    "CASP3|caspase 3",
    "AR|androgen receptor",
    "AREG|AR|amphiregulin",
    "CAT|catalase",
    "EGFR",
    "AGTR1|AT1",
    "CDKN1A|P21",
    "TCEAL1|p21|P21X",
    "HRAS|p21",
    "IRF6|LPS",
    "ABCG1|white",
    *["WAS", "IMPACT", "SET", "MICE", "CLOCK", "TIMELESS", "FIG4", "C3", "CAMP"],
]


@pytest.mark.parametrize(
    ("gene", "spellings"),
    [
        ("TP53", "p53 Tp53"),
        ("NFE2L2", "Nrf2 NRF2 NRF-2 Nfe2l2"),
        ("BCL2", "Bcl-2 BCL-2 bcl2"),
        ("BAX", "Bax"),
        ("TNF", "TNF-alpha TNF-α TNFα TNFalpha Tnf"),
        ("IL6", "IL-6 IL6 Il6"),
        ("IL1B", "IL-1β IL1beta interleukin-1β"),
        ("GSK3B", "GSK-3β"),
        ("MTOR", "mTOR"),
        ("MIR21", "miR-21"),
        ("CASP3", "Caspase-3 caspase3"),
        ("CLOCK", "CLOCK"),
    ],
)
def test_gene_links_in_journal_spellings(gene, spellings):
    mentions = list_mentions(GENES, spellings.split(), "text", "concept_id", semantic_types=("Gene",))
    assert mentions == [(spelling, gene) for spelling in spellings.split()]


@pytest.mark.parametrize(
    "text",
    [
        "Mice and a white cat had a set impact, as was seen.",
        "IMPACT: THE DOSE WAS SET IN MICE AND A CAT",
        "Clock time is timeless.",
        "At 1 h (Fig 4), at 1 mM, on C-3.",
        "LPS raised cAMP and lowered eGFR.",
        "p21 rose.",
    ],
)
def test_gene_symbol_does_not_match_ordinary_text(text):
    assert list_mentions(GENES, [text], "text", semantic_types=("Gene",)) == []


def test_ambiguous_symbol_links_when_supported_or_allowed():
    texts = ["Catalase fell, so CAT matters to a cat.", "SET is set."]
    assert list_mentions(GENES, texts, "text", semantic_types=("Gene",), allow=("SET",)) == [
        ("Catalase",),
        ("CAT",),
        ("SET",),
    ]


def test_official_symbol_outranks_synonym_unless_document_defines_it():
    mentions = list_mentions(
        GENES, ["Amphiregulin and AR", "Amphiregulin (AR)"], "concept_id", semantic_types=("Gene",)
    )
    assert mentions == [("AREG",), ("AR",), ("AREG",), ("AREG",)]
