"""The examples check their own answers, and fail if one is wrong."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def output(example, arguments=""):
    command = [sys.executable, EXAMPLES / f"{example}.py", *arguments.split()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    return run.stdout


ROWS = {"gptq": 1, "shampoo": 1, "gaussian_processes": 2, "kabsch_and_pca": 2, "log_prob": 1, "soap": 2}


@pytest.mark.parametrize(("example", "rows"), ROWS.items())
def test_an_example_gives_pytorchs_answers(example, rows, device):
    if example == "gaussian_processes":
        pytest.importorskip("gpytorch")
    rows += (example, device) == ("shampoo", "cuda")
    assert output(example, f"--device {device} --count 2 --orders 48 --runs 1").count("× the speed") == rows


def test_numpyro_gives_jaxs_answers_under_the_patch(jax_kind):
    pytest.importorskip("numpyro")
    device = "cpu" if jax_kind.name == "jax-cpu" else "cuda"
    assert "× the speed" in output("numpyro_process", f"--device {device} --count 2 --orders 24 --runs 1")


def test_two_processes_share_a_batch():
    pytest.importorskip("distributed")
    assert output("cluster", "--gpus 0 0 --count 64 --order 12 --chunk 4").startswith(
        "64 matrices on 2 workers"
    )


def test_the_first_call_takes_under_two_seconds(cuda):
    assert float(re.match(r"import and first call: (\S+) s", output("host_cost"))[1]) < 2


def test_the_sweep_draws_every_patched_operator_and_agrees_with_pytorch(device, tmp_path):
    from warpfactor._torch.kernels import KERNELS

    sizes = f"--calls {3 * len(KERNELS)} --order 40 --elements 3000"
    table = output("sweep", f"--device {device} {sizes} --json {tmp_path}/calls.json")
    assert set(re.findall(r"^(\w+) +3 ", table, re.MULTILINE)) == set(KERNELS)
    output("sweep_plot", f"{tmp_path}/calls.json {tmp_path}/calls.svg")
    assert "least squares" in (tmp_path / "calls.svg").read_text()
