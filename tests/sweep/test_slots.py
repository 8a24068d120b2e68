import pytest

from ppo.errors import PpoError
from ppo.study.schema import ResourceSpec
from ppo.sweep.slots import Demand, Machine, share_out

GB = 1 << 30
CPU, GPU = Machine(48, 0, 192 * GB), Machine(40, 2, 384 * GB)


def plan(machines, trials, memory=GB, fit_on_a_gpu=0, **resources):
    demand = Demand(trials=trials, memory=memory, fit_on_a_gpu=fit_on_a_gpu, resources=ResourceSpec(**resources))
    slots = share_out(machines, demand)
    return slots.count, slots.cpus, slots.gpus


def test_many_trials_take_a_core_each_and_a_lone_one_takes_all():
    assert plan([CPU] * 2, 500) == (96, 1, 0)
    assert plan([CPU] * 2, 1) == (1, 48, 0)


def test_memory_bounds_the_trials_unless_the_study_says_what_fits():
    assert plan([CPU], 500, memory=30 * GB) == (6, 8, 0)
    assert plan([CPU], 500, memory=500 * GB) == (1, 48, 0)
    assert plan([CPU], 500, memory=30 * GB, cpus=4) == (12, 4, 0)


def test_trials_share_a_gpu_when_they_fit_and_there_are_more_trials_than_gpus():
    assert plan([GPU], 100, fit_on_a_gpu=20) == (8, 5, 0.25)
    assert plan([GPU], 100, fit_on_a_gpu=3) == (6, 6, 0.3333)
    assert plan([GPU], 100, fit_on_a_gpu=1) == (2, 20, 1)
    assert plan([GPU], 2, fit_on_a_gpu=20) == (2, 20, 1)
    assert plan([GPU], 100, fit_on_a_gpu=1, gpus=0.1) == (20, 2, 0.1)


@pytest.mark.parametrize(("resources", "complaint"), [({"cpus": 64}, "only 48"), ({"gpus": 0.5}, "need a GPU")])
def test_a_trial_that_can_never_start_is_refused(resources, complaint):
    with pytest.raises(PpoError, match=complaint):
        plan([CPU], 4, **resources)
