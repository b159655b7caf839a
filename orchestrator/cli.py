"""The command line. Each command imports what it needs, so that `--help` and `status` stay quick."""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Bayesian studies of heavy-ion collisions, from one campaign file.",
    epilog="Exit status: 0 done, 1 failed or incomplete, 2 bad input, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="The campaign file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a campaign's results.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for results; else runs/NAME beside FILE.")
]
To = Annotated[Path, typer.Option(metavar="CSV", help="The file to write.")]
_FAILURES_SHOWN = 20


def _warn(message: object, *_: object, **__: object) -> None:
    typer.echo(f"Warning: {message}", err=True)


def _write(to: Path, compute: Callable[[], "pd.DataFrame"]) -> None:
    from littlebang.orchestrator.csv_output import check_destination, write_csv

    check_destination(to)
    write_csv(compute(), to)


@app.command()
def init(
    example: Annotated[str, typer.Argument(metavar="EXAMPLE", help="Such as quickstart or python-model.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="By default, EXAMPLE.")] = None,
) -> None:
    """Copy a shipped example."""
    from littlebang.orchestrator import starter

    typer.echo(f"Copied. Next: littlebang run {starter.init(example, folder)}")


@app.command()
def check(file: File, out: Out = None) -> None:
    """Validate a campaign, and estimate the work that is left."""
    from rich.filesize import decimal

    from littlebang.orchestrator import plan

    forecast = plan.check(file, out=out)
    for warning in forecast.warnings:
        _warn(warning)
    typer.echo(f"{file} is valid. Results go to {forecast.folder}.")
    typer.echo(f"Points: {forecast.points}\nTasks to run: {forecast.tasks_to_run} of {forecast.tasks}")
    if forecast.tasks_to_repeat:
        typer.echo(
            f"  {forecast.tasks_to_repeat} of them ran before, but kept too little for these observables."
        )
    if forecast.tasks_failed:
        typer.echo(f"Failed tasks: {forecast.tasks_failed}. `run --retry-failed` tries them again.")
    typer.echo(f"CPU hours: {'unknown' if forecast.cpu_hours is None else f'{forecast.cpu_hours:.3g}'}")
    typer.echo(f"Disk: {decimal(forecast.disk_bytes)}\nFiles: {forecast.files}")


@app.command()
def run(
    file: File,
    out: Out = None,
    workers: Annotated[int | None, typer.Option(min=1, help="By default, one per core.")] = None,
    until: Annotated[
        Literal["simulate", "emulate", "calibrate"] | None, typer.Option(help="Stop after this step.")
    ] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try failed tasks again.")] = False,
) -> None:
    """Run a campaign, or continue it from wherever it stopped."""
    from littlebang.orchestrator import driver

    results = driver.run(file, out=out, workers=workers, until=until, retry_failed=retry_failed)
    for name in results.calibrations if until in (None, "calibrate") else ():
        table = results.table(f"summary/{name}")
        formats = {"ess": "{:.0f}".format, "r_hat": "{:.3f}".format}
        typer.echo(f"\nPosterior {name}")
        typer.echo(table.to_string(index=False, float_format="{:.4g}".format, formatters=formats))
    typer.echo(f"\nResults: {results.folder}" if until else f"\nReport: {results.folder / 'report.html'}")


@app.command()
def status(
    folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show a campaign's progress, failures and dashboard address."""
    from littlebang.orchestrator import monitor

    found = monitor.status(folder)
    if as_json:
        typer.echo(json.dumps(asdict(found), indent=1))
        return
    typer.echo(f"State: {found.state}. {found.message}".strip())
    if found.dashboard:
        typer.echo(f"Dashboard: {found.dashboard}")
    for name, step in found.steps.items():
        typer.echo(f"{name}: {step}")
    typer.echo(f"CPU hours: {found.cpu_hours:.3g}\nFailures: {found.failure_count}")
    for failure in found.failures[:_FAILURES_SHOWN]:
        point = " ".join(f"--set {name}={value!r}" for name, value in failure.parameters.items())
        typer.echo(f"  {failure.point}, {failure.task}: {failure.cause}\n    {point}")
    if found.failure_count > _FAILURES_SHOWN:
        typer.echo(f"  --json lists the first {len(found.failures)}.")


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not of the form NAME=NUMBER.", param_hint="--set") from None


@app.command()
def simulate(
    file: File,
    to: To,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Else the middle of its range.")
    ] = None,
    events: Annotated[int | None, typer.Option(min=1, help="Overrides model.events.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="Overrides model.samples.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Overrides the campaign's seed.")] = None,
) -> None:
    """Run the model at one point, and write the data table with its values and errors."""
    from littlebang.orchestrator import single_point

    point = dict(map(_assignment, assignments or ()))
    _write(to, lambda: single_point.simulate(file, point, events=events, samples=samples, seed=seed))


@app.command()
def predict(
    folder: Folder,
    points: Annotated[Path, typer.Argument(metavar="POINTS.csv", help="A column per parameter.")],
    to: To,
) -> None:
    """Write the emulator's mean and standard deviation of each observable at each point."""
    from littlebang.orchestrator import results

    _write(to, lambda: results.predict(folder, points))


@app.command()
def export(folder: Folder, table: Annotated[str, typer.Argument(metavar="TABLE")], to: To) -> None:
    """Write a table of results.

    TABLE is design, outputs, errors, validation, components, posterior/NAME, summary/NAME or pulls/NAME.
    """
    from littlebang.orchestrator import results

    _write(to, lambda: results.export(folder, table))


@app.command()
def report(folder: Folder) -> None:
    """Write DIR/report.html."""
    from littlebang.orchestrator import results

    typer.echo(f"Report: {results.report(folder)}")


def main() -> None:
    """Run a command, and turn each expected error into a message and an exit status."""
    warnings.showwarning = _warn
    try:
        app()
    except Exception as error:
        from littlebang.orchestrator.errors import CampaignError, InputError

        if not isinstance(error, InputError | CampaignError | OSError):
            raise
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
