"""Whether to trust a campaign's result, and what to do next."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from littlebang.analysis import sensitivity, validation
from littlebang.analysis.arrays import some
from littlebang.analysis.priors import Prior
from littlebang.analysis.reporting.contents import Calibration, Contents
from littlebang.analysis.settings import Parameter

EDGE, AT_EDGE = 0.05, 0.25
"""A posterior is against an edge if that outer share of the prior holds this share of the draws."""
MANY_FAILURES = 0.1
MANY_MISSES = 0.15
"""Of the fitted rows, the share beyond two errors. Chance gives 0.05."""


class Finding(NamedTuple):
    topic: str
    grade: Literal["good", "caution", "bad"]
    text: str
    advice: str = ""


def edges(posterior: xr.Dataset, priors: Mapping[str, Parameter]) -> dict[str, str]:
    """The free parameters whose posterior piles up at the "lower" or the "upper" end of the prior."""
    found = {}
    for name, prior in priors.items():
        if prior.value is None:
            low, high = Prior([prior]).quantiles(np.array([[EDGE], [1 - EDGE]]))[:, 0]
            shares = {"lower": (posterior[name] < low).mean(), "upper": (posterior[name] > high).mean()}
            if ends := [end for end, share in shares.items() if share > AT_EDGE]:
                found[name] = " and ".join(ends)
    return found


def _convergence(calibrations: Mapping[str, Calibration | None]) -> Iterator[Finding]:
    facts = {name: own.tree.attrs for name, own in calibrations.items() if own}
    if waiting := [name for name in calibrations if name not in facts]:
        yield Finding(
            "Convergence",
            "bad",
            f"The calibration {some(waiting)} has not been run yet.",
            "Run the campaign to its end.",
        )
    for name, own in facts.items():
        if not own["converged"]:
            yield Finding(
                "Convergence",
                "bad",
                f"The calibration {name!r} did not converge in {own['steps']} steps, so it has no result. "
                f"Its effective sample size is {own['ess']:.0f} and its R-hat {own['r_hat']:.4g}.",
                f"Raise calibration.{name}.max_steps, and run again.",
            )
    if done := [own for own in facts.values() if own["converged"]]:
        ess, r_hat = min(own["ess"] for own in done), max(own["r_hat"] for own in done)
        text = f"{len(done)} of {len(calibrations)} converged, with {ess:.0f} effective samples or more"
        yield Finding("Convergence", "good", f"{text}, and R-hat up to {r_hat:.3f}.")


def _emulator(contents: Contents) -> Iterator[Finding]:
    more = "Raise design.points. If the runs' own errors are as large, raise the events or samples first."
    shares = []
    for runs, scores in contents.scored.items():
        for text in validation.doubts(scores, runs):
            yield Finding("Emulator", "caution" if "lie far from" in text else "bad", text, more)
        shares.append(f"{float(scores['coverage'].mean()):.0%} of the {runs}")
    first = next(iter(contents.scored.values()))
    ratio = (first["rms_error"] / contents.campaign["error"]).to_series().median()
    text = (
        f"Its typical miss is {ratio:.2g} measured errors, and its 95% intervals hold {' and '.join(shares)}."
    )
    if ratio > 1:
        yield Finding("Emulator", "caution", f"{text} So it limits the result, more than the data do.", more)
    elif len(shares) == 1:
        advice = "Set design.validation, or give validation runs."
        yield Finding("Emulator", "caution", f"{text} No run was held out to test it.", advice)
    else:
        yield Finding("Emulator", "good", text)


def _simulations(runs: xr.Dataset) -> Iterator[Finding]:
    if lost := int((~runs["usable"]).sum()):
        yield Finding(
            "Failures",
            "bad" if lost > MANY_FAILURES * runs.sizes["point"] else "caution",
            f"{lost} of {runs.sizes['point']} points are left out, so the emulator extrapolates there.",
            "Mend the causes, which are listed below, and run with --retry-failed. Or narrow the ranges.",
        )
    else:
        yield Finding("Failures", "good", f"All {runs.sizes['point']} points are usable.")
    if count := len(runs.attrs["warnings"]):
        yield Finding(
            "Simulations",
            "caution",
            f"There are {count} kinds of warning.",
            "Read them under Simulations, below.",
        )


def _reach(survey: xr.Dataset) -> Finding:
    if doubts := sensitivity.doubts(survey):
        text, _, advice = doubts[0].rpartition(". Check")
        return Finding("Reach", "bad", f"{text}.", f"Check{advice} Or exclude those rows.")
    return Finding(
        "Reach",
        "good",
        f"The prior's predictions come within {sensitivity.BEYOND_REACH:g} errors of all data.",
    )


def _posteriors(results: Mapping[str, Calibration]) -> Iterator[Finding]:
    against = {name: edges(own.tree["posterior"].to_dataset(), own.priors) for name, own in results.items()}
    for name, found in against.items():
        if found:
            ends = some([f"{parameter} ({end})" for parameter, end in found.items()], 8)
            advice = "Widen those ranges and run again. If an end is a physical limit, quote a bound."
            yield Finding("Prior edges", "caution", f"{name!r} lies against the ends of {ends}.", advice)
    if not any(against.values()):
        yield Finding("Prior edges", "good", "No posterior lies against an end of its prior.")
    for name, own in results.items():
        rows = own.tree["predictions"].to_dataset()
        pulls = ((rows["median"] - rows["value"]) / np.hypot(rows["error"], rows["emulator_sd"])).values[
            rows["used"].values
        ]
        misses = int(np.sum(np.abs(pulls) > 2))
        text = f"{name!r} misses {misses} of {len(pulls)} rows by over two errors, the emulator's included."
        if (misses > 1 and misses > MANY_MISSES * len(pulls)) or np.abs(pulls).max() > 4.5:
            advice = "The intervals may be too narrow. Mend the model, or set a discrepancy."
            yield Finding("Fit", "caution", text, advice)
        else:
            yield Finding("Fit", "good", text)
        if own.closure is not None and (coverage := own.closure.attrs["coverage"]) is not None:
            tests = own.closure.attrs["tests"]
            text = f"In {tests} closure tests of {name!r}, 90% intervals hold {coverage:.0%} of the truths."
            low = coverage < 0.9 - 2.5 * 0.3 / np.sqrt(tests * own.closure.sizes["parameter"])
            yield (
                Finding("Closure", "caution", text, "Raise design.points.")
                if low
                else Finding("Closure", "good", text)
            )


def findings(contents: Contents) -> list[Finding]:
    """The worst first."""
    found = [*_convergence(contents.calibrations), *_simulations(contents.simulations)]
    if contents.survey is not None:
        found += [*_emulator(contents), _reach(contents.survey)]
    if contents.converged:
        found += _posteriors(contents.converged)
    return sorted(found, key=lambda finding: ("bad", "caution", "good").index(finding.grade))


def headline(found: list[Finding]) -> str:
    """Of `findings`."""
    topics = ", ".join(dict.fromkeys(each.topic.lower() for each in found if each.grade == found[0].grade))
    return {
        "bad": f"Do not rely on this result yet. See: {topics}.",
        "caution": f"Use this result with caution. See: {topics}.",
        "good": "This result passes every check. The checks cannot tell whether the model itself is right.",
    }[found[0].grade]
