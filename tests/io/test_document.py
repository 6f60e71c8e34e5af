import pytest
from hypothesis import given
from hypothesis import strategies as st

from docembed import DocembedError
from docembed.io.document import IdList


@given(st.lists(st.text("ab", max_size=4), max_size=12))
def test_check_unique_rejects_duplicate_ids(ids):
    if len(set(ids)) == len(ids):
        IdList(ids).check_unique()
    else:
        with pytest.raises(DocembedError, match="occurs twice"):
            IdList(ids).check_unique()
