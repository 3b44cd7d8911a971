from hypothesis import given, settings
from hypothesis import strategies as st

from pgweigh.bisect.search import Search


@settings(derandomize=True, max_examples=200)
@given(st.data(), st.integers(1, 70))
def test_the_search_ends_at_the_culprit_or_at_the_skipped_commits_beside_it(data, last):
    culprit = data.draw(st.integers(1, last))
    broken = data.draw(st.sets(st.integers(1, last), max_size=4)) - {last}
    probed = []

    def progress_at(number):
        probed.append(number)
        return None if number in broken else float(number >= culprit)

    search = Search(0, last)
    search.narrow(progress_at)
    assert search.good < culprit <= search.bad
    assert set(range(search.good + 1, search.bad)) <= broken
    assert len(probed) == len(set(probed)) <= last.bit_length() + 2 * len(broken)
