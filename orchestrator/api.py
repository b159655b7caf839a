"""Every command as a Python call. Those that write a CSV file on the command line return a data frame."""

from littlebang.orchestrator.csv_output import write_csv
from littlebang.orchestrator.driver import run
from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.monitor import Status, status
from littlebang.orchestrator.plan import Forecast, check
from littlebang.orchestrator.results import Results, export, predict, report
from littlebang.orchestrator.single_point import simulate
from littlebang.orchestrator.starter import init

__all__ = [
    "CampaignError",
    "Forecast",
    "InputError",
    "Results",
    "Status",
    "check",
    "export",
    "init",
    "predict",
    "report",
    "run",
    "simulate",
    "status",
    "write_csv",
]
