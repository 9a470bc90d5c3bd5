import re
from pathlib import Path

import pytest

import twoscale_check as ts

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ts.__all__)
def test_each_public_name_loads_and_is_documented(name):
    assert callable(getattr(ts, name))
    assert re.search(rf"`{name}\b", PAGE)


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="poincare_const"):
        _ = ts.poincare_const
