"""The policy, played against made-up rounds that take just the time that it asks for."""

import math
import random
from dataclasses import replace

import pytest

from pgweigh.engine.policy import Agenda, NextRound, next_round
from pgweigh.model import BuildInfo, Machine, Manifest, Metric, Point, Round, RoundSpec, Sample

POINT = Point("w")
METRICS = {"timing": "time", "layout": "time", "instructions": "instructions", "profile": None}


def play(rows, seconds=math.inf, *, purposes=("timing",), fixed=None, relink=False, **more):
    """`rows` gives each row's ratio and noise. Returns the rounds, the reason and the time left."""
    builds = tuple(BuildInfo(name, "18", name, name, origin="compiled") for name in "ab")
    metrics = (Metric("time", "s", kind="time"), Metric("instructions", ""))
    manifest = Manifest(builds, metrics, Machine("h", "c", 2, 1, "L"), fixed_rounds=fixed)
    agenda, noise, rounds = (
        Agenda(manifest, frozenset(rows), purposes, relink),
        random.Random(1),
        [],
    )
    overhead = more.get("overhead", 0.3)
    while isinstance(wanted := next_round(agenda, rounds, seconds), NextRound):
        metric = METRICS[wanted.purpose]
        samples = tuple(
            Sample(build, row, metric, value, "duet")
            for row in wanted.rows
            for build, value in (("a", 1.0), ("b", rows[row][0] * noise.gauss(1, rows[row][1])))
            if metric and (rounds or row != more.get("dropped"))
        )
        took = wanted.seconds * more.get("slowness", 1) + overhead
        spec = RoundSpec(POINT, len(of(rounds, wanted.purpose)), wanted.purpose)
        suspended = len(rounds) in more.get("suspended", ())
        reason = "noise" if suspended or more.get("disturbed") else None
        made = Round(spec, samples, 0, took, disturbance=reason, suspended=suspended)
        dropped = (more["dropped"],) if "dropped" in more and not rounds else ()
        rounds.append(replace(made, dropped_rows=dropped, overhead_seconds=overhead))
        seconds -= took
        assert len(rounds) < 1000
    return rounds, wanted, seconds


def of(rounds, purpose):
    return [round_ for round_ in rounds if round_.spec.purpose == purpose]


def rows_in(round_):
    return {sample.step for sample in round_.samples}


EASY, HARD, GROSS = (1, 0.001), (1.02, 0.2), (3, 0.01)


def test_a_settled_row_stops_running():
    rounds, reason, _ = play({"easy": EASY, "hard": HARD})
    assert (rows_in(rounds[4]), rows_in(rounds[8])) == ({"easy", "hard"}, {"hard"})
    assert reason == "time limit"


def test_rounds_stay_short_unless_a_fresh_server_is_dear():
    cheap, dear = (play({"hard": HARD}, 200, overhead=seconds)[0] for seconds in (0.3, 18))
    assert max(each.seconds - 0.3 for each in cheap) < 0.5
    assert dear[-1].seconds - 18 == pytest.approx(3)


@pytest.mark.parametrize("relink", [False, True])
@pytest.mark.parametrize("seconds", [20, 100, 600])
def test_doubt_gets_all_the_time_there_is_and_no_more(seconds, relink):
    _, reason, left = play({"hard": HARD}, seconds, relink=relink)
    assert reason == "time limit"
    assert 0 <= left < 1.5


@pytest.mark.parametrize("slowness", [1, 2])
def test_many_rows_all_get_an_interval_in_little_time(slowness):
    rounds, _, left = play({str(n): HARD for n in range(500)}, 20, slowness=slowness)
    assert left >= 0
    assert [len(rows_in(round_)) for round_ in rounds[:3]] == [500] * 3


def test_same_is_checked_against_link_order_and_a_gross_change_is_not():
    rounds, reason, _ = play({"easy": EASY}, relink=True)
    assert (len(of(rounds, "timing")), reason) == (2, "settled")
    assert len(of(rounds, "layout")) >= 5
    assert not of(play({"gross": GROSS}, relink=True)[0], "layout")


def test_a_row_that_the_first_round_lacks_is_still_measured():
    rounds, reason, _ = play({"easy": EASY, "late": EASY}, dropped="late")
    assert (sum("late" in rows_in(round_) for round_ in rounds) >= 5, reason) == (True, "settled")


def test_link_orders_are_not_begun_without_time_for_an_interval():
    rounds, _, left = play({"hard": HARD}, 2.5, relink=True)
    assert (len(of(rounds, "timing")), len(rounds), left > 0) == (3, 3, True)


def test_a_later_purpose_gets_its_share_and_hands_back_what_it_does_not_need():
    rounds, _, left = play({"hard": HARD}, 60, purposes=("timing", "profile"))
    assert len(of(rounds, "profile")) == 3
    assert rounds[-1].spec.purpose == "timing"
    assert left < 1.5
    rounds, _, _ = play({"hard": HARD}, 60, purposes=("timing", "instructions"))
    assert 20 < sum(round_.seconds for round_ in of(rounds, "instructions")) < 40


@pytest.mark.parametrize(
    ("more", "expected"), [({}, 4), ({"suspended": [1, 2]}, 6), ({"disturbed": True}, 4)]
)
def test_a_fixed_number_of_rounds_is_of_rounds_that_count(more, expected):
    rounds, reason, _ = play({"easy": EASY}, fixed=4, **more)
    assert (len(rounds), reason) == (expected, "fixed")


def test_a_row_that_the_only_round_dropped_gets_a_round_of_its_own():
    rounds, reason, _ = play({"kept": EASY, "misled": EASY}, fixed=1, dropped="misled")
    assert ([rows_in(round_) for round_ in rounds], reason) == ([{"kept"}, {"misled"}], "fixed")
