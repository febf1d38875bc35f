import re

import polars as pl
import pytest

from remapcli.core.formatting import unescape_formula
from remapcli.exporting.escaping import escape_for_spreadsheet


@pytest.mark.parametrize("text", ["=1", "+x", "-x", "@x", " =1", "'=1", "''-", "'plain", "a=b"])
def test_escape_for_spreadsheet_disables_formulas_reversibly(text):
    (cell,) = escape_for_spreadsheet(pl.DataFrame({"text": [text]}))["text"]
    assert not re.match(r"\s*[=+\-@]", cell)
    assert unescape_formula(cell) == text
