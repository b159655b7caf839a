"""Event-by-event collisions: speed beside trento and SPARKX, and what stratifying gains. In CPU time.

    python benchmarks/events.py [PART ...] [--trento PROGRAM] [--sparkx PYTHON] [--seeds N] [--events N]

The parts are initial, event, prior, cumulants, pca and strata. PYTHON is an interpreter that can import
sparkx. Pb+Pb is at the most probable parameters of the bernhard2016 example's paper.
"""

import argparse
import io
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from littlebang.orchestrator.campaign import load_setup
from littlebang.runners.events import kept
from littlebang.runners.observables.flow_pca import FlowPCA, angles
from littlebang.runners.observables.selection import EVERYWHERE, Selection, Selector, parse_species
from littlebang.runners.settings import substitute

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/runners"))
from chains import chain, simulate
from toys import flowing, measure

SETUP = load_setup(files("littlebang.examples") / "bernhard2016/campaign.toml")
PROBABLE = {"norm": 120, "p": 0, "k": 1.5, "w": 0.43}
PROBABLE |= {"etas_min": 0.08, "etas_slope": 0.85, "zetas_norm": 1.25, "t_switch": 0.148}
ROWS = [{k: v for k, v in vars(request).items() if k != "place"} for request in SETUP.requests]
ALICE = {"pt_min": 0.2, "pt_max": 5.0, "eta_min": -0.8, "eta_max": 0.8}
MIDCENTRAL = {"cent_min": 30, "cent_max": 40}

SPARKX = """
import sys, time, numpy as np
from sparkx.Particle import Particle
from sparkx.flow.QCumulantFlow import QCumulantFlow
arrays, events = np.load(sys.argv[1]), []
for rows in np.split(arrays["momentum"], arrays["offsets"][1:-1]):
    events.append([Particle() for _ in rows])
    for particle, row in zip(events[-1], rows):
        particle.E, particle.px, particle.py, particle.pz = row
start = time.process_time()
flows = [QCumulantFlow(n=n, k=k).integrated_flow(events)[0] for n, k in ((2, 2), (3, 2), (4, 2), (2, 4))]
print(*flows, time.process_time() - start)
"""


def lead(rows, point=PROBABLE, **table):
    model = chain(rows, systems=SETUP.settings.systems, **substitute(SETUP.settings.model, point) | table)
    model.prepare()
    return model


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def initial(options):
    names, edges = ("b", "npart", "mult", "ecc2", "ecc3"), [0, 5, 10, *range(20, 90, 10), 100]
    classes = list(pairwise(edges))
    rows = [{"observable": name, "cent_min": a, "cent_max": b} for a, b in classes for name in names]
    for p in (-1, 0, 1):
        model = lead(rows, events=100_000, initial={"kind": "trento", "p": p, "k": 1.4, "sigma_nn": 64})
        found, ours = timed(lambda model=model, p=p: simulate(model, seed=2 + p))
        print(f"TRENTo, p = {p}: {ours * 10:.0f} us per event", end="")
        if options.trento:
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            text = subprocess.check_output([options.trento, "Pb", "Pb", "20000", "-p", str(p), "-k", "1.4"])
            theirs = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before) * 50
            table = np.loadtxt(io.BytesIO(text))[:, 1:6]
            table = table[np.argsort(-table[:, 2])]
            means = np.ravel([table[200 * a : 200 * b].mean(axis=0) for a, b in classes])
            pulls = (found.values - means) / (found.errors * 6**0.5)
            print(f"; trento {theirs:.0f} us; pulls: rms {np.mean(pulls**2) ** 0.5:.2f}", end="")
        print()


def event(options):
    table = {"centrality": "entropy", "events": 20, "samples": 10, "hadrons": 0}
    rows = [row | MIDCENTRAL for row in ROWS if row["cent_min"] == 30]
    for extra in ({}, {"free_streaming": {"time": 1.2}}):
        model = lead(rows, particlization={"half_width": 2}, **table, **extra)
        print(f"30-40%, 10 samples over |y| < 2 {extra}: {timed(lambda m=model: simulate(m))[1] / 20:.3f} s")


def prior(options):
    rng, failures, start = np.random.default_rng(1), 0, time.process_time()
    for seed in range(250):
        point = {name: rng.uniform(prior.min, prior.max) for name, prior in SETUP.parameters.items()}
        model = chain(ROWS, systems=SETUP.settings.systems, **SETUP.settings.model | {"events": 8})
        try:
            model.run(point, model.tasks(point)[0], seed)
        except RuntimeError as error:
            failures += 1
            print(point, error)
    print(
        f"2,000 events at 250 points: {failures} failures, {(time.process_time() - start) / 2000:.3f} s each"
    )


def cumulants(options):
    names = ["v2{2}", "v3{2}", "v4{2}", "v2{4}", "v2{PCA}", "v3{PCA}", "v4{PCA}"]
    rows = [{"observable": name, **ALICE, **MIDCENTRAL} for name in names]
    gapped = [row | {"eta_gap": 1} for row in rows[:3]]
    table = {"centrality": "entropy", "events": 96, "samples": 40, "keep_samples": 40}
    table["particlization"] = {"corrections": ["shear"], "half_width": 1.8}
    model = lead(rows + gapped, nonflow=True, **table)
    summaries = [model.run({}, task, 1) for task in model.tasks({})]
    found, mixed = model.reduce({}, summaries), simulate(lead(rows[:3], **table))
    labels = [*names, *(f"{name}, {how}" for how in ("gap", "mixed") for name in names[:3])]
    for label, *result in zip(
        labels, [*found.values, *mixed.values], [*found.errors, *mixed.errors], strict=True
    ):
        print("{}: {:.4f} +- {:.4f}".format(label, *result))

    selection = Selection(tuple(sorted(parse_species("charged"))), EVERYWHERE, (-0.8, 0.8))
    pca, batches = FlowPCA((-0.8, 0.8)), [kept.unpack(summary, np.ones(4, bool)) for summary in summaries]
    for particles in batches:
        pca.add(*angles(Selector(particles)(selection, (0.2, 5.0))), family=40)
    unweighted = measure(batches, [{"observable": name, **ALICE} for name in names[:3]])[:, 0]
    print("Kept events, vn{2}:", unweighted.round(4), end="; PCA: ")
    print([f"{h.corrected**0.5:.4f} ({h.purity:.0%} pure)" for n, h in pca.harmonics().items() if n > 1])

    # SPARKX gets the hadrons within the cuts of a few hundred samples, as events that are not cyclic.
    particles = replace(batches[0], period=None)
    chosen = Selector(particles)(selection, (0.2, 5.0)).rows
    arrays = {"offsets": np.searchsorted(chosen, particles.offsets), "momentum": particles.momentum[chosen]}
    particles = replace(particles, pdg=particles.pdg[chosen], **arrays)
    rows = [{"observable": name, **ALICE} for name in names[:4]]
    measure([particles], rows)
    ours, seconds = timed(lambda: measure([particles], rows)[:, 0])
    print(f"{len(chosen)} hadrons: {ours} in {seconds:.3f} s")
    if options.sparkx:
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, **arrays)
            *theirs, seconds = map(
                float, subprocess.check_output([options.sparkx, "-c", SPARKX, file.name]).split()
            )
        print(f"SPARKX: {seconds:.2f} s, largest relative difference {np.abs(ours / theirs - 1).max():.1e}")


def pca(options):
    flows, rng, analysis, seconds = (
        {1: 0.02, 2: 0.1, 3: 0.04, 4: 0.015},
        np.random.default_rng(1),
        FlowPCA((-1, 1)),
        0,
    )
    for batch in range(1, 501):
        sizes = rng.normal(1000, 40, 1000).round().astype(int)
        events = (
            np.concatenate([[0], sizes.cumsum()]),
            flowing(rng, sizes, flows),
            rng.uniform(-1, 1, sizes.sum()),
        )
        seconds += timed(lambda events=events: analysis.add(*events))[1]
        if batch in (50, 500):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{analysis.events} events of 1,000 hadrons: {seconds:.1f} s, {peak:.0f} MB")
    for n, found in analysis.harmonics().items():
        print(f"v{n}: {found.corrected**0.5 / flows[n] - 1:+.2%} off, {found.purity:.2%} pure")


def strata(options):
    results = {}
    for stratify in (True, False):
        model = lead(ROWS, events=options.events, stratify=stratify)
        found, seconds = timed(
            lambda model=model: [simulate(model, seed=seed) for seed in range(options.seeds)]
        )
        values, errors = (np.array([getattr(each, name) for each in found]) for name in ("values", "errors"))
        results[stratify] = values.mean(0), values.std(0, ddof=1), np.sqrt(np.mean(errors**2, 0)), seconds
        print(
            f"stratify = {stratify}: {seconds / options.seeds / options.events:.4f} s per event", flush=True
        )
    (mean, scatter, error, seconds), (plain_mean, plain_scatter, plain_error, plain_seconds) = (
        results.values()
    )
    columns = {
        "model/data": mean / SETUP.table.numbers("value"),
        "scatter": scatter / mean,
        "error/scatter": error / scatter,
        "plain error/scatter": plain_error / plain_scatter,
        "scatter/plain, equal time": scatter / plain_scatter * np.sqrt(seconds / plain_seconds),
        "pull": (mean - plain_mean) / np.hypot(scatter, plain_scatter) * np.sqrt(options.seeds),
    }
    table = pd.DataFrame(columns, SETUP.table.texts("name"))
    print(table.round(3).to_string())
    print(
        (table**2)
        .groupby([request.observable for request in SETUP.requests])
        .mean()
        .pow(0.5)
        .round(3)
        .to_string()
    )


def main():
    parts = {part.__name__: part for part in (initial, event, prior, cumulants, pca, strata)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--trento", metavar="PROGRAM")
    parser.add_argument("--sparkx", metavar="PYTHON")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--events", type=int, default=256)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
