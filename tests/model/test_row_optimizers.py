import pytest
import torch

from whyrec.model.row_optimizers import RowAdam, RowSGD, sum_by_id


@pytest.mark.parametrize(
    ("optimizer_class", "reference_class"), [(RowSGD, torch.optim.SGD), (RowAdam, torch.optim.SparseAdam)]
)
def test_steps_with_repeated_ids_equal_those_of_torchs_sparse_optimizer(optimizer_class, reference_class):
    torch.manual_seed(0)
    expected = torch.nn.Embedding(30, 8, sparse=True)
    table = torch.nn.Parameter(expected.weight.detach().clone())
    optimizer = optimizer_class([table])
    oracle = reference_class(expected.parameters(), lr=0.1)
    for _ in range(5):
        ids = torch.randint(30, (20,))
        gradients = torch.randn(20, 8)
        oracle.zero_grad()
        expected(ids).backward(gradients)
        rows = sum_by_id(ids, gradients)
        torch.testing.assert_close(rows.norm, expected.weight.grad.to_dense().norm())
        oracle.step()
        optimizer.update([rows], torch.tensor(0.1))
    torch.testing.assert_close(table, expected.weight)
