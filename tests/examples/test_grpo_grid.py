from functools import partial

import torch

from examples.grpo_grid import Policy, recovery, train, unseen


def test_a_little_training_recovers_more_unseen_grids(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    torch.manual_seed(0)
    policy, scenarios = Policy(), unseen(60)
    before = recovery(policy, scenarios)
    train(policy, "process", seed=0, iterations=20)
    assert recovery(policy, scenarios) > before + 0.2
