import pytest

import remapcli
from remapcli import RemapError
from tests.levels.bag.data.helpers import LEXICON, TRIPLETS


@pytest.mark.parametrize(
    "document", ["Nothing of interest is said here.", "Gout is common in adults. So is obesity."]
)
def test_associations_reject_corpus_without_pairs(make_project, document):
    project = make_project(corpus=[document], lexicon=LEXICON, triplets=TRIPLETS)
    expected_message = (
        r"no candidate pairs: no sentence with at least pairs\.min_words=5 words contains two linked concepts"
    )
    with pytest.raises(RemapError, match=expected_message):
        remapcli.build_bags(project)
