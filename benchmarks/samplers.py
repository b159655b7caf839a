"""Times samplers on the JETSCAPE set beside emcee and pocoMC as the field runs them, and checks them.

    python benchmarks/samplers.py SETS [--peers FOLDER] [--parts speed peers agreement closure]

pocoMC is the extra of that name, or among the peers.
"""

from concurrent.futures import ProcessPoolExecutor

import emcee
import numpy as np
from published import RECIPE, FieldEmulator, Published, parse_options, timed
from scipy.linalg import lapack
from scipy.stats import uniform
from threadpoolctl import threadpool_limits

from littlebang.analysis.closure import run_closure
from littlebang.analysis.diagnostics import effective_size
from littlebang.analysis.evidence import bridge_evidence
from littlebang.analysis.problem import Problem
from littlebang.analysis.sampling import Samples, Sampling


def show(label: str, effective: float, seconds: float, more: str = "") -> None:
    print(
        f"  {label:<44}{effective:7.0f} in {seconds:6.1f} CPU s = {effective / seconds:6.1f}/s  {more}",
        flush=True,
    )


def sample(label: str, problem: Problem, values: np.ndarray, sampler: str, effective: int) -> Samples:
    target = problem.target(values)
    samples, seconds = timed(
        Sampling(target=target, stream=(1,), effective_samples=effective, max_steps=10**6).run, sampler
    )
    evidence = timed(bridge_evidence, target, samples.walks, np.random.default_rng(1))[0]
    show(f"{sampler}, {label}", samples.ess.min(), seconds, "ln Z = {:.2f} +- {:.2f}".format(*evidence))
    return samples


def time_peers(data: Published) -> None:
    """The full covariance at every point, with scikit-learn's emulator."""
    import pocomc

    emulator, _ = timed(FieldEmulator, data, ~data.test, 10)
    low, high = np.transpose([(prior.min, prior.max) for prior in data.priors.values()])
    kept, rest = emulator.basis[:10], emulator.basis[10:]
    constant = rest.T @ rest + np.diag(data.measured_errors**2)

    def log_density(points: np.ndarray) -> np.ndarray:
        density, inside = np.full(len(points), -np.inf), ((points > low) & (points < high)).all(axis=1)
        moments = emulator.components(points[inside]) if inside.any() else ((), ())
        for row, outputs, variances in zip(np.flatnonzero(inside), *moments, strict=True):
            factor, miss = lapack.dpotrf(constant + kept.T * variances[:10] @ kept)[0], outputs - data.values
            density[row] = -0.5 * miss @ lapack.dpotrs(factor, miss)[0] - np.log(factor.diagonal()).sum()
        return density - 0.5 * len(constant) * np.log(2 * np.pi)

    def stretch() -> float:
        sampler = emcee.EnsembleSampler(100, len(low), log_density, vectorize=True)
        start = np.random.default_rng(1).uniform(low, high, (100, len(low)))
        sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(1).get_state()), 500)
        # The field's burn-in goes on from the best points so far, which frees stuck walkers.
        best = np.unique(sampler.get_log_prob(flat=True), return_index=True)[1][-100:]
        sampler.run_mcmc(sampler.get_chain(flat=True)[best], 20_500)
        return min(effective_size(draws) for draws in sampler.get_chain(discard=1000, thin=10).T)

    def preconditioned() -> float:
        prior = pocomc.Prior([uniform(*each) for each in zip(low, high - low, strict=True)])
        sampler = pocomc.Sampler(prior, log_density, vectorize=True, random_state=1)
        sampler.run(progress=False)
        return 1 / np.sum(sampler.posterior()[1] ** 2)

    show("peer: emcee, stretch move", *timed(stretch))
    show("peer: pocoMC, by its weights alone", *timed(preconditioned))


def check_closure(data: Published) -> None:
    emulator, _ = timed(data.fit, ~data.test)
    runs = [
        np.vstack([part[data.test], data.read(f"validation_{name}")])
        for part, name in ((data.x, "design"), (data.y, "outputs"))
    ]
    for source in ("emulator", "runs"):
        problem = data.problem(emulator, closure=100, closure_data=source)
        with threadpool_limits(1), ProcessPoolExecutor(2) as executor:
            tests = run_closure(problem, held_out=tuple(runs), seed=1, executor=executor)
        print(f"  closure: {tests.attrs}; by parameter {tests['coverage'].values.round(2)}", flush=True)


def main() -> None:
    options = parse_options(__doc__, ["speed", "peers", "agreement", "closure"])
    data = Published(options.sets / "jetscape-pbpb2760")
    if "speed" in options.parts:
        problem = data.problem(timed(data.fit, ~data.test)[0])
        for sampler, effective in (
            ("emcee", 10_000),
            ("nuts", 10_000),
            ("metropolis", 2000),
            ("pocomc", 10_000),
        ):
            sample("default emulator", problem, data.values, sampler, effective)
    if "peers" in options.parts:
        time_peers(data)
    if "agreement" in options.parts:
        problem = data.problem(timed(data.fit, ~data.test, components=10, **RECIPE)[0])
        recorded = data.read("posterior_emcee")["median"].to_numpy()
        for sampler in ("emcee", "nuts"):
            samples = sample("the field's emulator", problem, data.values, sampler, 10_000)
            draws = problem.prior.values(np.concatenate(samples.cube))
            shift = np.abs(np.median(draws, axis=0) - recorded) / draws.std(axis=0)
            print(
                f"    medians differ from the recorded ones by at most {shift.max():.2f} standard deviations"
            )
    if "closure" in options.parts:
        check_closure(data)


if __name__ == "__main__":
    main()
