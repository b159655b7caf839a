"""Whether to trust a campaign's result, and what to do next."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from littlebang.analysis import sensitivity, validation
from littlebang.analysis.arrays import Array, some
from littlebang.analysis.priors import Prior
from littlebang.analysis.reporting.contents import Calibration, Contents
from littlebang.analysis.settings import DISCREPANCY, Parameter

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
            if name == DISCREPANCY:  # A good model has none.
                del shares["lower"]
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


def _more_runs(contents: Contents) -> str:
    if not contents.simulated:
        return "Add runs to the table."
    return "Raise design.points. If the runs' own errors are as large, raise the events or samples first."


def _emulator(contents: Contents) -> Iterator[Finding]:
    shares, more = [], _more_runs(contents)
    for runs, scores in contents.scored.items():
        yield from (Finding("Emulator", "bad", text, more) for text in validation.faults(scores, runs))
        yield from (Finding("Emulator", "caution", text, more) for text in validation.outliers(scores, runs))
        shares.append(f"{float(scores['coverage'].mean()):.0%} of the {runs}")
    first = next(iter(contents.scored.values()))
    scale = min((own.tree.attrs["settings"]["error_scale"] for own in contents.converged.values()), default=1)
    ratio = (first["rms_error"] / contents.campaign["error"])[contents.fitted].to_series().median() / scale
    text = (
        f"Its typical miss is {ratio:.2g} measured errors, and its 95% intervals hold {' and '.join(shares)}."
    )
    if ratio > 1:
        yield Finding("Emulator", "caution", f"{text} So it limits the result, more than the data do.", more)
    elif len(shares) == 1:
        advice = f"Set {'design.validation' if contents.simulated else 'model.validation_design'}."
        yield Finding("Emulator", "caution", f"{text} No run was held out to test it.", advice)
    else:
        yield Finding("Emulator", "good", text)


def _simulations(contents: Contents) -> Iterator[Finding]:
    runs = contents.simulations
    design, usable, count = runs["design"].values, runs["usable"].values, runs.sizes["point"]
    covered = set() if contents.simulated else {point.tobytes() for point in design[usable]}
    lost = sum(point.tobytes() not in covered for point in design[~usable])
    if trained := contents.scored.get("training runs"):
        lost += runs.attrs["usable_training_points"] - trained.sizes["point"]
    if lost:
        retry = ", and run with --retry-failed. Or narrow the ranges" * contents.simulated
        yield Finding(
            "Failures",
            "bad" if lost > MANY_FAILURES * count else "caution",
            f"{lost} of {count} points are left out, so the emulator extrapolates there.",
            f"Mend the causes, which are listed below{retry}.",
        )
    else:
        yield Finding("Failures", "good", f"None of the {count} points has failed.")
    if warnings := runs.attrs["warnings"]:
        more = f" (and {len(warnings) - 1} more)" * (len(warnings) > 1)
        advice = "See whether that concerns the region of the posterior."
        yield Finding("Simulations", "caution", f"{warnings[0]}{more}", advice)


def _far(pulls: Array) -> bool:
    """Whether these misses, in errors, are more than chance gives."""
    misses = np.sum(pulls > 2)
    return bool((misses > 1 and misses > MANY_MISSES * len(pulls)) or pulls.max() > 4.5)


def _reach(survey: xr.Dataset, fitted: Array) -> Finding:
    advice = "Check their units, or widen the ranges."
    if text := sensitivity.beyond_reach(survey.isel(observable=fitted)):
        far = _far(np.abs(survey["beyond"].values[fitted]))
        return Finding("Reach", "bad" if far else "caution", text, f"{advice} Or exclude those rows.")
    if text := sensitivity.beyond_reach(survey):
        return Finding("Reach", "caution", f"{text} They are not fitted.", advice)
    text = f"The prior's predictions come within {sensitivity.BEYOND_REACH:g} errors of all data."
    return Finding("Reach", "good", text)


def _edges(results: Mapping[str, Calibration]) -> Iterator[Finding]:
    against = {name: edges(own.tree["posterior"].to_dataset(), own.priors) for name, own in results.items()}
    for name, found in against.items():
        if found:
            ends = some([f"{parameter} ({end})" for parameter, end in found.items()], 8)
            advice = "Widen those ranges and run again. If an end is a physical limit, quote a bound."
            yield Finding("Prior edges", "caution", f"{name!r} lies against the ends of {ends}.", advice)
    if not any(against.values()):
        yield Finding("Prior edges", "good", "No posterior lies against an end of its prior.")


def _fit(name: str, own: Calibration) -> Finding:
    rows = own.tree["predictions"].to_dataset()
    slack = (
        float(own.tree["posterior"][DISCREPANCY].median()) if own.tree.attrs["settings"]["discrepancy"] else 0
    )
    spread = np.sqrt(rows["error"] ** 2 + rows["emulator_sd"] ** 2 + (slack * rows["value"]) ** 2)
    pulls = np.abs(((rows["median"] - rows["value"]) / spread).values)[rows["used"].values]
    misses = int(np.sum(pulls > 2))
    text = f"{name!r} misses {misses} of {len(pulls)} rows by over two errors, the emulator's included."
    if _far(pulls):
        advice = "The intervals may be too narrow. Mend the model" + ", or set a discrepancy" * (not slack)
        return Finding("Fit", "caution", text, f"{advice}.")
    return Finding("Fit", "good", text)


def _studies(name: str, own: Calibration, more: str) -> Iterator[Finding]:
    if own.closure is not None:
        facts = own.closure.attrs
        if tests := facts["tests"] - facts["unconverged"]:
            coverage = facts["coverage"]
            text = f"In {tests} closure tests of {name!r}, 90% intervals hold {coverage:.0%} of the truths."
            low = coverage < 0.9 - 2.5 * 0.3 / np.sqrt(tests * own.closure.sizes["parameter"])
            yield Finding("Closure", "caution" if low else "good", text, more * bool(low))
        else:
            text = f"No closure test of {name!r} converged."
            yield Finding("Closure", "caution", text, f"Raise calibration.{name}.max_steps.")
    if own.rerun is not None:
        warnings, advice = own.rerun.attrs["warnings"], "Add points there, with design.from_posterior."
        yield from (Finding("Reruns", "caution", text, advice) for text in warnings)
        if not warnings:
            yield Finding("Reruns", "good", f"The model agrees with the emulator at the posterior {name!r}.")


def findings(contents: Contents) -> list[Finding]:
    """The worst first."""
    found = [*_convergence(contents.calibrations), *_simulations(contents)]
    if contents.survey is not None:
        found += [*_emulator(contents), _reach(contents.survey, contents.fitted)]
    if contents.converged:
        found += _edges(contents.converged)
    for name, own in contents.converged.items():
        found += [_fit(name, own), *_studies(name, own, _more_runs(contents))]
    return sorted(found, key=lambda finding: ("bad", "caution", "good").index(finding.grade))


def headline(found: list[Finding]) -> str:
    """Of `findings`."""
    topics = ", ".join(dict.fromkeys(each.topic.lower() for each in found if each.grade == found[0].grade))
    return {
        "bad": f"Do not rely on this result yet. See: {topics}.",
        "caution": f"Use this result with caution. See: {topics}.",
        "good": "This result passes every check. The checks cannot tell whether the model itself is right.",
    }[found[0].grade]
