"""Every command as a Python call. Those that write a CSV file on the command line return a data frame."""

from littlebang.orchestrator.cancellation import cancel
from littlebang.orchestrator.csv_output import write_csv
from littlebang.orchestrator.data_sources import read_hepdata
from littlebang.orchestrator.driver import run
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.flow import FlowComponents, flow_pca
from littlebang.orchestrator.forecast import Forecast, check
from littlebang.orchestrator.imports.conversion import import_runs
from littlebang.orchestrator.particle_files import analyze
from littlebang.orchestrator.results import Results, compare, export, particles, predict, report
from littlebang.orchestrator.single_point import picture, simulate
from littlebang.orchestrator.starter import init
from littlebang.orchestrator.status import Status, status
from littlebang.orchestrator.submission import Submission, submit
from littlebang.runners.formats.oscar import write_oscar
from littlebang.runners.formats.particle_files import read_particles

__all__ = [
    "CampaignError",
    "FlowComponents",
    "Forecast",
    "InputError",
    "Results",
    "Status",
    "Submission",
    "analyze",
    "cancel",
    "check",
    "compare",
    "export",
    "flow_pca",
    "import_runs",
    "init",
    "particles",
    "picture",
    "predict",
    "read_hepdata",
    "read_particles",
    "report",
    "run",
    "simulate",
    "status",
    "submit",
    "write_csv",
    "write_oscar",
]
