"""The command line. Each command imports what it needs, so that `--help` and `status` stay quick."""

import atexit
import faulthandler
import gc
import json
import shlex
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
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
ClusterOption = Annotated[
    str | None, typer.Option(metavar="PROFILE", help="A cluster profile's file, or mpi.")
]
Until = Annotated[
    Literal["simulate", "emulate", "calibrate"] | None, typer.Option(help="Stop after this step.")
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Try failed tasks again.")]
Range = tuple[float, float]
System = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several.")]
Point = Annotated[int, typer.Option(min=0, help="The design point, as a row of `export design`.")]
Centrality = Annotated[Range | None, typer.Option(metavar="MIN MAX", help="In percent.")]
Covers = Annotated[
    Range | None,
    typer.Option(metavar="MIN MAX", help="The files' centralities, if they are not minimum bias."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]
_FAILURES_SHOWN = 20


def _warn(message: object, *_: object, **__: object) -> None:
    typer.echo(f"Warning: {message}", err=True)


def _write(to: Path, compute: Callable[[], "pd.DataFrame"], *inputs: Path) -> None:
    from littlebang.orchestrator.csv_output import check_destination, write_csv

    check_destination(to, inputs)
    write_csv(compute(), to)


@app.command()
def init(
    example: Annotated[str, typer.Argument(metavar="EXAMPLE", help="Such as quickstart, or clusters.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="By default, EXAMPLE.")] = None,
) -> None:
    """Copy a shipped example."""
    from littlebang.orchestrator import starter

    copy = starter.init(example, folder)
    typer.echo(
        f"Copied to {copy}." if copy.is_dir() else f"Copied. Next: littlebang run {shlex.quote(str(copy))}"
    )


@app.command("import")
def import_(
    source: Annotated[Path, typer.Argument(metavar="FILE|DIR", help="A HEPData table, or a training set.")],
    to: Annotated[Path, typer.Option(metavar="CSV|DIR", help="The data table, or the campaign's folder.")],
    variables: Annotated[
        list[str] | None,
        typer.Option("--variable", metavar="TEXT", help="A number from 1, a name or a qualifier."),
    ] = None,
) -> None:
    """Turn a HEPData download into a data table, or runs of MADAI, Smooth or JETSCAPE into a campaign."""
    if source.is_dir():
        from littlebang.orchestrator.imports.conversion import import_runs

        typer.echo(f"Imported. Next: littlebang run {shlex.quote(str(import_runs(source, to)))}")
    else:
        from littlebang.orchestrator.data_sources import read_hepdata
        from littlebang.orchestrator.starter import make_room

        make_room(to.parent, [to.name])
        chosen = [int(each) if each.isdecimal() else each for each in variables or ()]
        _write(to, lambda: read_hepdata(source, variable=chosen).fillna(""))


@app.command()
def check(file: File, out: Out = None, cluster: ClusterOption = None) -> None:
    """Validate a campaign, and estimate the work that is left. With --cluster, send one probe job."""
    from rich.filesize import decimal

    from littlebang.orchestrator import forecast as forecasting

    if cluster:
        typer.echo("Waiting for one probe job. Ctrl-C cancels it.", err=True)
    forecast = forecasting.check(file, out=out, cluster=cluster)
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
    if forecast.cluster:
        typer.echo(f"Cluster: {forecast.cluster}")


@app.command()
def run(
    file: File,
    out: Out = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    until: Until = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Run a campaign, or continue it from wherever it stopped."""
    from littlebang.orchestrator import driver

    results = driver.run(
        file, out=out, workers=workers, cluster=cluster, until=until, retry_failed=retry_failed
    )
    for name in results.calibrations if until in (None, "calibrate") else ():
        table = results.table(f"summary/{name}")
        formats = {"ess": "{:.0f}".format, "r_hat": "{:.3f}".format}
        typer.echo(f"\nPosterior {name}")
        typer.echo(table.to_string(index=False, float_format="{:.4g}".format, formatters=formats))
    typer.echo(f"\nResults: {results.folder}" if until else f"\nReport: {results.folder / 'report.html'}")


@app.command()
def submit(
    file: File,
    cluster: Annotated[str, typer.Option(metavar="PROFILE", help="A profile of kind slurm or pbs.")],
    out: Out = None,
    until: Until = None,
    retry_failed: RetryFailed = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the job scripts, and stop.")] = False,
) -> None:
    """Run a campaign's driver as a batch job, which queues its own successors."""
    from littlebang.orchestrator import submission

    sent = submission.submit(file, cluster, out=out, until=until, retry_failed=retry_failed, dry_run=dry_run)
    for warning in sent.warnings:
        _warn(warning)
    if dry_run:
        typer.echo(f"# The driver's job:\n{sent.driver_script}\n# Each worker's job:\n{sent.worker_script}")
    else:
        typer.echo(f"Submitted job {sent.job}. Next: littlebang status {shlex.quote(str(sent.folder))}")


@app.command()
def cancel(folder: Folder) -> None:
    """Stop a campaign's driver and all of its jobs. Finished work is kept."""
    from littlebang.orchestrator import cancellation

    typer.echo(f"Nothing of this campaign is running now. Jobs cancelled: {cancellation.cancel(folder)}.")


@app.command()
def status(
    folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show a campaign's progress, failures and dashboard address."""
    from littlebang.orchestrator.status import status as read_status

    found = read_status(folder)
    if as_json:
        typer.echo(json.dumps(asdict(found), indent=1))
        return
    typer.echo(f"State: {found.state}. {found.message}".strip())
    if found.dashboard:
        typer.echo(f"Dashboard: {found.dashboard}\nFrom another machine: {found.tunnel}")
    for name, step in found.steps.items():
        typer.echo(f"{name}: {step}")
        for system, share in found.systems.items() if name == "simulate" else ():
            typer.echo(f"  {system}: {share}")
    if found.slots or found.jobs:
        states = Counter(job["state"] for job in found.jobs)
        typer.echo(
            f"Slots: {found.slots}\nJobs: {', '.join(f'{n} {state}' for state, n in states.items()) or 0}"
        )
    for warning in found.warnings:
        typer.echo(f"Warning: {warning}")
    typer.echo(f"CPU hours: {found.cpu_hours:.3g}\nFailures: {found.failure_count}")
    for failure in found.failures[:_FAILURES_SHOWN]:
        typer.echo(f"  {failure.point}, {failure.task}: {failure.cause}\n    {failure.command}")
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
    to: Annotated[Path | None, typer.Option(metavar="CSV", help="The file to write.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Else the middle of its range.")
    ] = None,
    events: Annotated[int | None, typer.Option(min=1, help="Overrides model.events.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="Overrides model.samples.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Overrides the campaign's seed.")] = None,
    task: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Run this task alone, in place of --to.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="PNG|PDF", help="Draw one event, with or without --to.")
    ] = None,
    system: Annotated[str | None, typer.Option(metavar="NAME", help="Of the picture.")] = None,
    centrality: Annotated[Range | None, typer.Option(metavar="MIN MAX", help="Of the picture.")] = None,
) -> None:
    """Run the model at one point, and write the data table with its values and errors."""
    from littlebang.orchestrator import single_point
    from littlebang.orchestrator.csv_output import check_destination

    point = dict(map(_assignment, assignments or ()))
    compute = partial(
        single_point.simulate, file, point, events=events, samples=samples, seed=seed, task=task
    )
    if (to and task) or not (to or task or picture):
        raise typer.BadParameter("Give either --to CSV or --task LABEL, or a --picture.", param_hint="--to")
    if picture.suffix.lower() not in (".png", ".pdf", ".svg") if picture else system or centrality:
        raise typer.BadParameter("Name a .png, .pdf or .svg file.", param_hint="--picture")
    faulthandler.enable()
    if picture:
        check_destination(picture)
        own = {"system": system, "centrality": centrality, "samples": samples, "seed": seed}
        single_point.picture(file, point, **own).savefig(picture, dpi=130)  # type: ignore[arg-type]
    if to:
        _write(to, compute)
    elif task:
        compute()
        typer.echo("The task ran without failure.")


@app.command()
def predict(
    folder: Folder,
    points: Annotated[Path, typer.Argument(metavar="POINTS.csv", help="A column per parameter.")],
    to: To,
) -> None:
    """Write the emulator's mean and standard deviation of each observable at each point."""
    from littlebang.orchestrator import results

    _write(to, lambda: results.predict(folder, points), points)


@app.command()
def export(folder: Folder, table: Annotated[str, typer.Argument(metavar="TABLE")], to: To) -> None:
    """Write a table of results.

    TABLE is design, outputs, errors, validation, runs, components, reach, sensitivity, correlations or
    evidence; or, for a calibration, posterior/NAME, summary/NAME, map/NAME, predictions/NAME, bands/NAME,
    closure/NAME or rerun/NAME.
    """
    from littlebang.orchestrator import results

    _write(to, lambda: results.export(folder, table))


@app.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders of campaigns' results.")],
    to: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A file to write in place of printing.")
    ] = None,
) -> None:
    """Show each calibration's evidence, and Bayes factors among those that fit the same data."""
    from littlebang.orchestrator import results

    if to:
        _write(to, lambda: results.compare(*folders))
    else:
        typer.echo(results.compare(*folders).to_string(index=False, float_format="{:.2f}".format))


@app.command()
def report(folder: Folder) -> None:
    """Write DIR/report.html."""
    from littlebang.orchestrator import results

    typer.echo(f"Report: {results.report(folder)}")


@app.command()
def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILES...", help="Particle files.")],
    data: Annotated[Path, typer.Option(metavar="CSV", help="A data table, which says what to compute.")],
    to: To,
    system: System = None,
    covers: Covers = None,
    workers: Workers = None,
) -> None:
    """Write a data table's rows with their values and errors from particle files."""
    from littlebang.orchestrator import particle_files

    _write(
        to,
        lambda: particle_files.analyze(files, data, system=system, covers=covers, workers=workers),
        *files,
        data,
    )


@app.command()
def particles(
    folder: Folder,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    point: Point = 0,
    system: System = None,
    centrality: Centrality = None,
    extended: Annotated[bool, typer.Option("--extended", help="Write the extended columns.")] = False,
) -> None:
    """Write the hadrons that a campaign has kept, as OSCAR2013."""
    from littlebang.orchestrator import results

    events = results.particles(
        folder, to, point=point, system=system, centrality=centrality, extended=extended
    )
    typer.echo(f"Events: {events}")


@app.command()
def flow_pca(
    sources: Annotated[
        list[Path], typer.Argument(metavar="FILES...|DIR", help="Particle files, or a campaign's results.")
    ],
    to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="By default, flow-pca, within DIR.")
    ] = None,
    point: Point = 0,
    system: System = None,
    centrality: Centrality = None,
    covers: Covers = None,
    workers: Workers = None,
    species: Annotated[str, typer.Option(help="As in a data table.")] = "charged",
    eta: Annotated[Range, typer.Option(metavar="MIN MAX")] = (-0.8, 0.8),
    pt: Annotated[Range, typer.Option(metavar="MIN MAX", help="In GeV.")] = (0.2, 5.0),
    phi_bins: int = 48,
    eta_bins: int = 10,
    rotate: Annotated[bool, typer.Option(help="Turn each event by a random angle.")] = True,
) -> None:
    """Find the principal components, in phi and eta, of particle files or of a campaign's kept events."""
    from littlebang.orchestrator import flow

    found = flow.flow_pca(
        sources,
        covers=covers,
        workers=workers,
        point=point,
        system=system,
        centrality=centrality,
        species=species,
        eta=eta,
        pt=pt,
        phi_bins=phi_bins,
        eta_bins=eta_bins,
        rotate=rotate,
    )
    found.write(to := to or (sources[0] if sources[0].is_dir() else Path()) / "flow-pca")
    typer.echo(found.harmonics.to_string(index=False, float_format="{:.4f}".format))
    typer.echo(f"\nEvents: {found.events}\nTables and figure: {to}")


def main() -> None:
    """Run a command, and turn each expected error into a message and an exit status."""
    warnings.showwarning = _warn
    # Searching the libraries' objects for garbage would take a quarter of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        from littlebang.orchestrator.errors import CampaignError, InputError

        if not isinstance(error, InputError | CampaignError | OSError):
            raise
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
