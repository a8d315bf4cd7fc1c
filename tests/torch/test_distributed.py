"""Sampling shared between two gloo processes on loopback."""

import gc
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch
from torch import distributed, nn

import riskcert
from riskcert import InputError
from riskcert.torch import Loss, certify
from riskcert.torch.sampling.sampler import Sampler
from tests.torch.zoo import halves, mlp, model_of, wrapped


def problem():
    torch.manual_seed(0)
    return wrapped(mlp(), sigma=1), halves(100)


def regression():
    model, inputs = nn.Linear(4, 1), torch.randn(100, 4)
    return wrapped(model), (inputs, model(inputs).detach()[:, 0] + 2 * (torch.arange(100) < 30))


def act_as_rank(rank, folder):
    gc.disable()
    distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    group = weakref.ref(distributed.group.WORLD)
    certify_together(rank, folder)
    distributed.destroy_process_group()
    assert group() is None, "a group that outlives its destruction can abort Python's exit"


def certify_together(rank, folder):
    options = {"group": distributed.group.WORLD, "batch_size": 10, "draws": 1000}
    posterior, rows = problem()
    report = {"noise": [], "errors": []}
    start = Sampler.__init__

    def noting(*arguments):
        report["noise"].append(str(arguments[-1].numbers.bit_generator.state))
        start(*arguments)

    Sampler.__init__ = noting
    certify(posterior, rows, **options).save(folder / f"{rank}.json")
    Sampler.__init__ = start

    # Row 15 is in the second batch, which rank 1 alone scores.
    marked = halves(100)
    marked.tensors[0][15] = 99
    twice = model_of(
        lambda self, x: (self.fc(x) + self.fc(x)) / 2 if x.max() > 50 else self.fc(x),
        fc=nn.Linear(4, 2),
    )
    report["restarted"] = certify(wrapped(twice), marked, **options).upper
    clipped = certify(*regression(), loss=Loss.clipped_absolute(1), **options)
    assert "30 of the 100 rows reached the cap" in str(clipped.assumptions)
    marked.tensors[0][15] = torch.nan
    for arguments in (
        (posterior, marked),
        (posterior, halves(100 + rank)),
        (wrapped(mlp(), sigma=1 + rank), rows),
    ):
        try:
            certify(*arguments, **options)
        except InputError as error:
            report["errors"].append(str(error))
    (folder / f"report-{rank}").write_text(json.dumps(report))


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_share_the_work_and_agree_with_one(tmp_path, monkeypatch):
    path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
    settings = {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(path)}
    ranks = [
        subprocess.Popen([sys.executable, __file__, rank, tmp_path], env=os.environ | settings)
        for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=180) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (riskcert.load(tmp_path / f"{rank}.json") for rank in "01")
    assert first == second
    riskcert.verify(first)
    reports = [json.loads((tmp_path / f"report-{rank}").read_text()) for rank in "01"]
    assert [len(report["noise"]) for report in reports] == [5, 5]
    assert len({stream for report in reports for stream in report["noise"]}) == 10
    assert reports[0]["restarted"] == reports[1]["restarted"]
    for report in reports:
        for error, cause in zip(report["errors"], ("NaN", "rows", "posterior"), strict=True):
            assert cause in error.partition(".")[0]

    monkeypatch.setattr("secrets.randbits", lambda _: first.seeds["draws"])
    with torch.device("cpu"):
        assert certify(*problem(), batch_size=10, draws=1000) == first


if __name__ == "__main__":
    act_as_rank(int(sys.argv[1]), Path(sys.argv[2]))
