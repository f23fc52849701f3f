import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from turnout_encoders.training.contrast import candidates, info_nce


def test_with_one_right_tool_the_loss_is_cross_entropy():
    similarities = torch.rand(4, 6, generator=torch.Generator().manual_seed(0))
    answers = torch.tensor([0, 3, 3, 5])
    loss = info_nce(similarities, torch.nn.functional.one_hot(answers, 6).bool(), 0.05)
    assert loss.item() == pytest.approx(torch.nn.functional.cross_entropy(similarities / 0.05, answers).item())


@given(st.lists(st.tuples(st.floats(-1, 1), st.booleans()), max_size=6), st.floats(-1, 1))
def test_a_right_tool_is_never_pushed_away_nor_a_wrong_one_drawn_in(others, first):
    similarities = torch.tensor([[first, *(similarity for similarity, _ in others)]], requires_grad=True)
    right = torch.tensor([[True, *(is_right for _, is_right in others)]])
    info_nce(similarities, right, 0.05).backward()
    assert (similarities.grad[right] <= 0).all()
    assert (similarities.grad[~right] >= 0).all()


def test_a_better_right_tool_costs_the_other_nothing():
    assert info_nce(torch.tensor([[1.0, 0.2, -0.8]]), torch.tensor([[True, True, False]]), 0.05) < 1e-6


def test_candidates_are_the_right_tools_and_the_nearest_wrong_ones():
    similarities = torch.tensor([[0.9, 0.8, 0.7, 0.1, 0.2, 0.0], [0.0, 0.1, 0.2, 0.3, 0.4, -0.5]])
    right = torch.tensor([[1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]]).bool()
    assert candidates(similarities, right, 0) == [0, 1, 5]
    assert candidates(similarities, right, 1) == [0, 1, 2, 4, 5]
    assert candidates(similarities, right, 99) == [0, 1, 2, 3, 4, 5]
