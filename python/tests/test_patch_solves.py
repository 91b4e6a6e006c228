"""The patch's triangular solves have no statuses, so each kernel must spoil the right columns by itself."""

import pytest
import warpfactor
from conftest import module_or_skip

torch = module_or_skip("torch")

# Small, in pieces, and trsv and trsm with one band and with several.
SHAPES = [(3, 2), (20, 130), (70, 2), (290, 2), (70, 40), (290, 34)]


def system(device, count, n, k):
    a = torch.randn(count, n, n, device=device) / n + torch.eye(n, device=device)
    return a, torch.randn(count, n, k, device=device)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("n", "k"), SHAPES)
def test_a_failure_spoils_its_column_or_its_matrix(device, n, k, upper):
    a, b = system(device, 5, n, k)
    expected = torch.linalg.solve_triangular(a, b, upper=upper)
    b[1, 0, 0], b[2, -1, -1], a[3, n // 2, n // 2], a[4, -1, -1] = torch.inf, torch.nan, 0, torch.inf
    expected[1, :, 0] = expected[2, :, -1] = expected[3:] = torch.nan
    with warpfactor.patch_torch(cpu=device == "cpu"):
        x = torch.linalg.solve_triangular(a, b, upper=upper)
    torch.testing.assert_close(x, expected, equal_nan=True)


@pytest.mark.parametrize("change", [lambda a: a, lambda a: a.mT, lambda a: a[:1], lambda a: a[0].mT])
@pytest.mark.parametrize(("count", "n", "k"), [(3, 5, 130), (2, 50, 1), (260, 27, 1), (300, 3, 1)])
def test_triangular_solve_returns_all_of_its_matrix(device, count, n, k, change):
    a, b = system(device, count, n, k)
    expected = torch.triangular_solve(b, change(a))
    with warpfactor.patch_torch(cpu=device == "cpu"):
        x, copy = torch.triangular_solve(b, change(a))
    torch.testing.assert_close(x, expected.solution)
    torch.testing.assert_close(copy, expected.cloned_coefficient, rtol=0, atol=0, check_stride=True)


@pytest.mark.parametrize(("count", "n", "k"), [(1, 3000, 1), (8, 1100, 300), (5000, 40, 3)])
def test_a_long_copy_and_the_solve_beside_it_both_join_a_graph(cuda, count, n, k):
    a, b = system("cuda", count, n, k)
    graph = torch.cuda.CUDAGraph()
    with warpfactor.patch_torch(), torch.cuda.graph(graph):
        results = [result.clone() for result in torch.triangular_solve(b + 1, a)]
    a *= 2
    graph.replay()
    expected = torch.triangular_solve(b + 1, a)
    torch.testing.assert_close(results[0], expected.solution)
    torch.testing.assert_close(results[1], expected.cloned_coefficient, rtol=0, atol=0)
