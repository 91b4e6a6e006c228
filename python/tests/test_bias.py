"""What users compute from large results in f32, beside PyTorch's. Run with -s to see the figures."""

import warpfactor as wf
from conftest import module_or_skip


def test_a_posterior_variance_is_not_too_small(cuda):
    torch = module_or_skip("torch")
    for n in (513, 1024, 2048, 4096):
        points = torch.rand(n + 512, 3, generator=torch.Generator().manual_seed(n)).double().to(cuda)
        kernel = torch.exp(-2 * torch.cdist(points[:n], points) ** 2)
        factor = torch.linalg.cholesky(kernel[:, :n] + 1e-3 * torch.eye(n, device=cuda)).float()
        k = kernel[:, n:].float()
        solutions = [
            wf.solve_triangular(factor, k, upper=False),
            torch.linalg.solve_triangular(factor, k, upper=False),
            torch.linalg.solve_triangular(factor.double(), k.double(), upper=False),
        ]
        *variances, exact = [1 - x.double().square().sum(0) for x in solutions]
        ours, theirs = [(variance / exact - 1).mean().item() for variance in variances]
        print(f"variance, n = {n}: {ours:.3%}, PyTorch {theirs:.3%}")
        assert abs(ours) <= max(0.01, 2 * abs(theirs))


def test_gptqs_factors_are_as_close_as_pytorchs(cuda):
    torch, n = module_or_skip("torch"), 14336
    torch.manual_seed(0)
    x = torch.randn(n // 2, n, device=cuda).double() * torch.randn(n, device=cuda).exp()
    x[torch.randint(n // 2, (8,)), torch.randint(n, (8,))] = 3000
    h = x.T @ x
    h.diagonal().add_(0.01 * h.diagonal().mean())
    h = h.float()

    def results(cholesky, inverse, h):
        factor = cholesky(h)
        logdet = 2 * factor.diagonal().double().log().sum()
        return factor, logdet, cholesky(inverse(factor), upper=True)

    factor, logdet, upper = results(torch.linalg.cholesky, torch.cholesky_inverse, h.double())
    ours, theirs = [
        [(a - factor).norm() / factor.norm(), (b - logdet).abs(), (c - upper).norm() / upper.norm()]
        for a, b, c in (
            results(wf.cholesky, wf.cholesky_inverse, h),
            results(torch.linalg.cholesky, torch.cholesky_inverse, h),
        )
    ]
    for name, floor, own, other in zip(("L", "ln det", "GPTQ"), (0, 0.02, 0), ours, theirs, strict=True):
        print(f"{name}: {own:.2e}, PyTorch {other:.2e}")
        assert own <= max(floor, 2 * other), name
