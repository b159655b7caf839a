"""CPU time of energy loss: the rate tables, DREENA-A's benchmark, and a point of `joint-soft-hard`.

`python energy_loss.py [PROGRAM TABLES]` also times DREENA-A, for charm. Set OMP_NUM_THREADS=1.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_campaign
from littlebang.runners.adapters.dreena import DreenaA
from littlebang.runners.files import InputFiles
from littlebang.runners.hard import tables
from littlebang.runners.hard.builtin import EnergyLoss
from littlebang.runners.hard.rates import Rates
from littlebang.runners.initial.nuclei import Collision, System
from littlebang.runners.model import run_tasks
from littlebang.runners.stage import Context

sys.path.append(str(Path(__file__).parents[1] / "tests/runners"))
from chains import chain
from media import SPECTRA, fireball, write_spectra
from test_probes import LEAD, row


def timed(name: str, work: Callable[[], object], warm: bool = True) -> None:
    if warm:
        work()
    start = sum(os.times()[:4])
    work()
    print(f"{name}: {sum(os.times()[:4]) - start:.2f} s")


def main(folder: Path) -> None:
    tables.table(Rates("charm"))
    kinds = ("charm", "bottom", "gluon", "light")
    timed("all tables", lambda: [tables.compute(Rates(kind), None) for kind in kinds], warm=False)
    lead = Collision("PbPb", System(nuclei=["Pb", "Pb"], sqrt_s_nn=5020))
    context, history = Context(InputFiles(folder), None, lead), fireball()
    for form in ("dreena-a", "conserving"):
        stage = EnergyLoss(spectra=write_spectra(folder), convolution=form)
        timed(f"four partons, {form}", partial(stage.quench, history, list(SPECTRA), context))
    if sys.argv[1:]:
        peer = DreenaA(command=(sys.argv[1],), tables=sys.argv[2], points=12, angles=12)
        timed("charm, DREENA-A", partial(peer.quench, fireball(step=0.5), ["charm"], context), warm=False)
    model = load_campaign(api.init("joint-soft-hard", folder / "example")).model
    point = {"norm": 120, "tau0": 0.8, "eta_s": 0.1}
    hard = [task for task in model.tasks(point) if task.label.endswith("energy loss")]
    timed("a point", partial(run_tasks, model, point, 1))
    timed("its hard rows, with their hydro", partial(run_tasks, model, point, 1, hard))
    for species in (["D0"], ["D0", "charged"]):
        rows = [row(species=name, pt=(low, low + 5)) for name in species for low in range(10, 110, 5)]
        lumpy = chain(rows, systems=LEAD, initial={"kind": "trento"}, events=20, centrality="entropy")
        timed(f"20 events with their hydro, {species}", partial(run_tasks, lumpy, {}, 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
