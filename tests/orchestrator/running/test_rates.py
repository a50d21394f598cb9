import pytest

import orch


def test_a_plan_scales_the_measured_rate_to_its_own_work(spec, results, cold_cache):
    def plan(experiments):
        return orch.plan(spec(experiments), results=results)

    once = "main: {method: god, params: {god: {epochs: 1}}}"
    assert plan(once).forecast is None
    assert "no estimate of the time" in str(plan(once))
    work = plan(once).trainings[0].work
    orch.run(spec(once), results=results, in_process=True)
    done = plan(once)
    seconds = sum(done.results.state(done.cells[0]).result.record.seconds.values())

    longer = plan(
        "main: {method: [god, finetune], seed: [1, 2], params: {all: {epochs: 30}}}\n"
        "  other: {method: god, image_size: 64}"
    )
    known = sum(each.work for each in longer.trainings if each.cells[0].image_size != 64)
    assert longer.forecast == (pytest.approx(seconds * known / work), "cpu", 1)
    assert "of one worker, at the rates measured on cpu, and 1 more" in str(longer)
