import datetime
import itertools
import operator
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from index_helpers import get_ids

from docembed import DocembedError, Index
from docembed.errors import capture_warnings
from docembed.index.search.filters import compute_allowed_mask, parse_conditions

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
def test_filters_apply_before_ranking(rows, tmp_path, mode):
    with Index.build(tmp_path, rows) as index:
        last_hit = index.search("c1", k=101, mode=mode)[100]
        assert get_ids(index.search("c1", k=1, mode=mode, where=last_hit.metadata)) == [last_hit.id]


def find_matching_ids(tmp_path, column, *conditions, field="Value"):
    rows = [{"id": number, "text": "fox", field: value} for number, value in enumerate(column)]
    with Index.build(tmp_path, [*rows, {"id": "without", "text": "fox"}], overwrite=True) as index:
        where = (
            {"value": conditions[0]} if not isinstance(conditions[0], str) else parse_conditions(conditions)
        )
        return "".join(sorted(name[0] for name in get_ids(index.search("fox", where=where))))


@pytest.mark.parametrize(
    ("column", "conditions", "expected"),
    [
        ([9, "10", 10.5, "n/a", None], ["value>9"], "12"),
        ([9, "10", 10.5], ["value >= 9", "value<10.5"], "01"),
        ([2024, "2024", 2024.0, 2025], ["value=2024"], "012"),
        (["7", "007", 7], ["value=007"], "1"),
        (["7", "007", 7], [7], "02"),
        (["France", "Peru", "Chad"], ["value=france", "value=Chad"], "02"),
        (["France", "Peru"], ["value!=Peru"], "0w"),
        ([["a", "b"], ["c"]], ["value=b"], "0"),
        ([True, False, "TRUE", 1], [True], "02"),
        (["1.234,5", "2,5", "1,250"], ["value:decimal-comma<2"], "2"),
        (["$1,234.50", "1,250", "12"], ["value:decimal-point>1240"], "1"),
        (["2024-03-05T23:00:00Z", "2024-03-06", "2023-12-31"], ["value<=2024-03-05"], "02"),
        (["2024-03-05 10:00", "2024-04-01", "2025-03-05"], ["value=2024-03"], "0"),
        (["2024-03-05", "2025-01-01"], ["value>2024"], "1"),
        (["2024-03-05", "2025-01-01"], ["value=2024"], "0"),
        (["1.10", "1.1"], ["value=1.10"], "0"),
        (["($30)", "$5"], ["value<0"], "0"),
        (["05/03/2024", "25/02/2024"], ["value:day-first>2024-03-01", "value:day-first<2024-04-01"], "0"),
        (["03/05/2024", "02/25/2024"], ["value:month-first=2024-03-05"], "0"),
        (["05.03.2024", "March 5, 2024", "5 Mar 2024", "2024/03/05", "May"], ["value=2024-03-05"], "0123"),
        ([datetime.date(2024, 3, 5), datetime.date(2024, 3, 9)], [{">": datetime.date(2024, 3, 5)}], "1"),
    ],
)
def test_conditions_select_expected_rows(tmp_path, column, conditions, expected):
    assert find_matching_ids(tmp_path, column, *conditions) == expected


@pytest.mark.parametrize(
    ("column", "condition", "message"),
    [
        (["01/02/2024"], "value>2024-01-15", "'01/02/2024' can be read as"),
        (["1,234"], "value>5", "'1,234' can be read as"),
        (["2024-01-01"], "value>2024-01-01 10:00 IST", "is ambiguous"),
        (["red", "", None], "value>5", "Cannot compare 1 value "),
        ([1], itertools.count(), "limit of 1,000,000 items"),
        (["2024-01-01"], "value>01/02/2024", "Write it like 2024-01-31"),
        (["red"], "value>5", "Cannot compare"),
        ([1], "value>many", "a number or a date"),
        ([1], {"~": 1}, "no comparison"),
    ],
)
def test_ambiguous_conditions_are_rejected(tmp_path, column, condition, message):
    with pytest.raises(DocembedError, match=message):
        find_matching_ids(tmp_path, column, condition)


ZONED_TIMES = ["2024-03-05T23:30-08:00", "2024-03-06T05:00+09:00"]


@pytest.mark.parametrize(
    ("column", "condition", "expected", "undecided_count"),
    [
        (["2024-03-05", "2023-06-01", "2022"], "value>=2023", "01", 0),
        (["2024-03-05", 2022, 2024.0, "2023", "2023-07", "May 2023"], "value>=2023-06", "024", 1),
        (["2024-03-05", "2024", "2023"], "value=2024-03", "0", 1),
        (["20230101", "20250101", "2024-05-01"], "value>=2024", "12", 1),
        (["20230101", 20230101, 20250101], "value:date>=2024", "2", 0),
        (["20230101", 20230101, "20230101120000"], "value<2024-01-01", "012", 0),
        (["20230101", "7"], "value:number>=2024", "0", 0),
        (["20230101", "7"], "value>=5000", "0", 0),
        ([20230101, 7], "value>=2024", "0", 0),
        (["2024-01-02", "2023-01-02"], "value>=20240101", "0", 0),
        (["USD 120", "USD 120", "15", 5, "", None, True, {"a": 11}], "value>10", "2", 4),
        (["03/04/2021", "2024", "red"], "value=2024", "1", 0),
        (["03/04/2021", "25/04/2021", "04/25/2021", "04/04/2021"], "value>=2021-04", "123", 1),
        (["03/04/2021", "25/04/2021"], "value>=2021-02", "01", 0),
        (["03/04/2021", "2021-05-01"], "value!=2021-04", "1w", 1),
        (["03/04/2021", "04/03/2021"], "value=03/04/2021", "0", 0),
        (["Sat 3/4/2021", "10:00 03-04-21", "03 04 2021", "2021/04/03"], "value=2021-04", "3", 3),
        (["1,250", "1.234,5", "$1,250", "1.250", "1.250 €"], "value>2", "12", 2),
        (["12 345", "1 200", "$ 2020.10"], "value>2024", "0", 0),
        (["2021-04-03", "04/03/2021"], "value:day-first=03/04/2021", "0", 0),
        (["1,250", "1250"], "value=1250", "1", 1),
        (["1.250", "2,5"], "value:decimal-comma>3", "0", 0),
        (["10", "10.00", "$10", "010"], "value=10", "012", 0),
        (["1.10", "1.1", 1.1], "value=1.1", "12", 1),
        (["1.10", "1.1"], "value:number=1.1", "01", 0),
        ([2**63 + 1, str(2**63 + 1), 2**63], f"value>{2**63}", "01", 0),
        ([[5, "n/a"], [0, "n/a"]], "value>1", "0", 1),
        (ZONED_TIMES, "value>=2024-03-06T00:00Z", "0", 0),
        (ZONED_TIMES, "value=2024-03-06T08:30+01:00", "0", 0),
        (ZONED_TIMES, "value=2024-03-05", "0", 0),
        (["2024-03-06 00:00", "2024-03-05 23:59"], "value>=2024-03-06T00:00+09:00", "0", 0),
        (
            [
                "Tue, 5 Mar 2024 23:30:00 -0800",
                "5 March 2024 11:30 PM PST",
                "Tue Mar 05 2024 23:30:00 GMT-0800 (Pacific Standard Time)",
                "2024-03-06 02:00 UTC+3",
                "2024-03-06 02:00 IST",
                "2024-03-07 02:00 IST",
            ],
            "value>=2024-03-06T00:00Z",
            "0125",
            1,
        ),
        (["12:" + "9" * 40, "2024-01-01 10:00 +9999", "2024-13-45", "2024-05-01"], "value>2024-01", "3", 3),
        (["0001-01-01T00:00+14:00", "9999-12-31T23:59-12:00"], "value>2024-01-01T00:00Z", "1", 0),
    ],
)
def test_values_compare_by_own_type(tmp_path, column, condition, expected, undecided_count):
    with capture_warnings() as messages:
        assert find_matching_ids(tmp_path, column, condition) == expected
    counts = re.findall(r"Cannot compare (\d+) value", " ".join(messages))
    assert counts == [str(undecided_count)] * bool(undecided_count)


@pytest.mark.parametrize("field", ["date", "createdAt", "due_date"])
def test_compact_values_of_date_field_are_dates(tmp_path, field):
    column = ["20230101", 20230101, "20240101", 20240101]
    assert find_matching_ids(tmp_path, column, f"{field}>=2024", field=field) == "23"
    assert find_matching_ids(tmp_path, column, f"{field}=2023", field=field) == "01"


@pytest.mark.parametrize(
    "convert",
    [lambda items: items, iter, np.array, pd.Series, set, lambda items: dict.fromkeys(items).keys()],
)
def test_any_iterable_operand_matches_like_list(tmp_path, convert):
    assert find_matching_ids(tmp_path, range(5), convert(range(1, 4))) == "123"
    assert find_matching_ids(tmp_path, range(5), {"!=": convert(range(1, 4))}) == "04w"


def test_numpy_and_pandas_values_are_dates_or_missing(tmp_path):
    time = np.datetime64("2024-03-05T10:00:00.000000001")
    column = [time, np.array([time]), pd.Timestamp(time), pd.NaT, pd.NA, np.datetime64("NaT", "ns")]
    with capture_warnings() as messages:
        assert find_matching_ids(tmp_path, column, {">=": time, "<": "2024-03-06"}) == "012"
    assert not any("Cannot compare" in message for message in messages)
    with Index.open(tmp_path) as index:
        stored = [index.get(str(number)).metadata["Value"] for number in (0, 1, 3, 4, 5)]
    assert stored == ["2024-03-05T10:00:00", ["2024-03-05T10:00:00"], None, None, None]


SCALARS = st.sampled_from(
    [
        *[7, 2022, 2024.0, 20230101, 2**63, 1.1, True, None],
        *["7", "007", "7.0", "1.1", "1.10", "1,250", "1.250", "2,5", "1,234.5", "USD 120", "red", ""],
        *["2022", "2024", "20230101", "2021-04", "2024-03-05", "03/04/2021", "25/04/2021", "04/25/2021"],
        *ZONED_TIMES,
    ]
)
CELLS = SCALARS | st.lists(SCALARS, max_size=2) | st.text("0123456789:/.,-+ TZ", max_size=20)


class MemorySnapshot:
    """The part of `Snapshot` that filters read, with one single-passage document for each value."""

    def __init__(self, column):
        self.documents, self.passages = self, column
        self.occupied_mask, self.document_slots = np.ones(len(column), bool), np.arange(len(column))

    def get_cached(self, _key, compute):
        return compute()

    def iterate_headers(self):
        return [(slot, "", None, {"value": value}) for slot, value in enumerate(self.passages)]


def match_column(column, condition):
    try:
        return compute_allowed_mask(MemorySnapshot(column), {"value": condition}).tolist()
    except DocembedError:
        return [False] * len(column)


@settings(max_examples=500)
@given(st.lists(CELLS, min_size=2, max_size=8), st.sampled_from(["=", "!=", "<", "<=", ">", ">="]), SCALARS)
def test_adding_rows_never_changes_whether_another_row_matches(column, sign, operand):
    expected = [match_column([value], {sign: operand})[0] for value in column]
    assert match_column(column, {sign: operand}) == expected


OFFSETS = st.integers(-12 * 4, 14 * 4).map(lambda n: datetime.timezone(datetime.timedelta(minutes=15 * n)))
TIMES = st.datetimes(datetime.datetime(2024, 3, 5), datetime.datetime(2024, 3, 7), timezones=OFFSETS)


@given(st.lists(TIMES, min_size=1, max_size=5), TIMES)
def test_zoned_times_compare_like_datetimes(times, bound):
    for sign, compare in {"=": operator.eq, "<": operator.lt, ">=": operator.ge}.items():
        column = [time.isoformat() for time in (*times, bound.astimezone(datetime.UTC))]
        assert match_column(column, {sign: bound}) == [compare(time, bound) for time in (*times, bound)]
