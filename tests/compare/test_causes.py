from pgweigh.compare.causes import Explained, causes, remedies

JIT = {"Options": {"Inlining": False, "Optimization": False}}


def explained(kind="Sort", rows=10, spilled=0, **keys):
    plan = {
        "Node Type": kind,
        "Plan Rows": rows,
        "Actual Rows": 5000,
        "Temp Written Blocks": spilled,
    }
    return Explained([{"Plan": plan, "Planning Time": 0.1, "Execution Time": 9.0, **keys}])


def test_equal_plans_show_no_cause_and_no_remedy():
    assert not [*causes(explained(), explained()), *remedies(explained(), explained())]


def test_a_spill_and_jit_are_named_with_their_settings():
    pair = explained(), explained(spilled=2560, JIT=JIT)
    assert list(causes(*pair)) == ["JIT compiles it", "it spills 20.0 MB to disk, against nothing"]
    assert list(remedies(*pair))[:2] == [("jit", "off"), ("work_mem", "64MB")]


def test_a_new_node_is_switched_off_first_and_its_estimate_is_shown():
    pair = explained("Hash Join", rows=4000), explained("Nested Loop", rows=1)
    assert "its estimate of the rows from Nested Loop is 1, and there are 5,000" in causes(*pair)
    assert next(remedies(*pair)) == ("enable_nestloop", "off")
