import pytest

from pgweigh.errors import BadInput
from pgweigh.study import parse_duration, parse_setting, parse_size, parse_threshold, parse_variable


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_duration, "90", 90),
        (parse_duration, "500ms", 0.5),
        (parse_duration, "1.5 min", 90),
        (parse_duration, "1h30m", 5400),
        (parse_duration, "30d", 30 * 86400),
        (parse_threshold, "2%", 0.02),
        (parse_threshold, "0.5 %", 0.005),
        (parse_size, "2kB", 2048),
        (parse_size, "1.5G", 3 * 2**29),
        (parse_setting, "Search_Path=a=b,c", ("search_path", "a=b,c")),
        (parse_variable, "n=1, 2.5,hash", ("n", (1, 2.5, "hash"))),
        (parse_variable, "n=007,1.10,1e3,nan,inf", ("n", ("007", "1.10", "1e3", "nan", "inf"))),
        (parse_variable, "clause=", ("clause", ("",))),
    ],
)
def test_values_are_read_as_people_write_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_duration, text) for text in ("", "-1s", "soon", "1h30", "1e999", "nan", "1,5s")),
        *((parse_threshold, text) for text in ("2", "0.02", "0%", "100%", "-1%")),
        *((parse_size, text) for text in ("", "big", "-1GB", "3 apples")),
        *((parse_setting, text) for text in ("work_mem", "=1", "a b=1", "PORT=1", "a=1\n")),
        *((parse_variable, text) for text in ("n", "=1", "n=1,,2", "n=1,1", "n=1,1.0", "a b=1")),
    ],
)
def test_unclear_values_are_refused(parse, text):
    with pytest.raises(BadInput):
        parse(text)
