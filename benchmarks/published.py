"""What the benchmarks on published training sets share: the sets, the field's emulator, and the options."""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from littlebang.analysis.emulator import Emulator
from littlebang.analysis.problem import Problem
from littlebang.analysis.settings import CalibrationSettings, Parameter
from littlebang.orchestrator.derived import DerivedInputs, derive
from littlebang.runners.formulas import Function

RECIPE = {"scaling": "spread", "transforms": "none", "kernel": "squared-exponential", "run_noise": False}
"""Our settings for the emulator that the field uses."""
JETSCAPE_VISCOSITIES = {
    "eta_s": """max(eta_over_s_at_kink + (T - eta_over_s_T_kink_in_GeV) * where(T < eta_over_s_T_kink_in_GeV,
        eta_over_s_low_T_slope_in_GeV, eta_over_s_high_T_slope_in_GeV), 0)""",
    "zeta_s": """zeta_over_s_max / (1 + ((T - zeta_over_s_T_peak_in_GeV) / zeta_over_s_width_in_GeV
        / (1 + zeta_over_s_lambda_asymm * sign(T - zeta_over_s_T_peak_in_GeV))) ** 2)""",
}


@dataclass
class Published:
    """One set. `test` is a mask of the runs that its split holds out."""

    folder: Path

    def __post_init__(self) -> None:
        self.x, self.y, self.errors = (
            self.read(n).to_numpy() for n in ("design", "outputs", "outputs_stat_err")
        )
        self.test = np.isin(
            np.arange(len(self.x)), json.loads((self.folder / "split.json").read_text())["test"]
        )
        self.priors = {name: Parameter(min=low, max=high) for name, low, high in self.read("priors").values}
        self.values, self.measured_errors = self.read("experiment")[["value", "error"]].to_numpy().T

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / f"{name}.csv")

    def viscosity_inputs(self) -> DerivedInputs:
        functions = {
            name: Function(formula=text, min=0.1, max=0.4) for name, text in JETSCAPE_VISCOSITIES.items()
        }
        return derive(
            list(self.priors), [], functions, {name: [0.15, 0.19, 0.24, 0.32] for name in functions}
        )

    def fit(self, rows: np.ndarray, **options: object) -> Emulator:
        return Emulator(**options).fit(self.x[rows], self.y[rows], errors=self.errors[rows])

    def problem(self, emulator: Emulator, **settings: object) -> Problem:
        return Problem(
            predictor=emulator.predictor_,
            parameters=self.priors,
            settings=CalibrationSettings(**settings),
            measured_covariance=np.diag(self.measured_errors**2),
            used=np.ones(len(self.values), bool),
        )


class FieldEmulator:
    """scikit-learn, as the field uses it: components of standardised outputs, RBF plus white noise."""

    def __init__(self, data: Published, rows: np.ndarray, components: int) -> None:
        self.scaler, self.k = StandardScaler().fit(data.y[rows]), components
        pca = PCA(whiten=True).fit(self.scaler.transform(data.y[rows]))
        self.basis = pca.components_ * np.sqrt(pca.explained_variance_)[:, None] * self.scaler.scale_
        widths = np.array([prior.max - prior.min for prior in data.priors.values()])
        kernel = ConstantKernel() * RBF(widths, np.outer(widths, (0.1, 10))) + WhiteKernel(0.01, (1e-4, 1))
        scores = pca.transform(self.scaler.transform(data.y[rows])).T[:components]
        self.processes = [GaussianProcessRegressor(kernel, alpha=0).fit(data.x[rows], z) for z in scores]

    def components(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the variances of all components."""
        means, sds = np.transpose(
            [process.predict(x, return_std=True) for process in self.processes], (1, 2, 0)
        )
        variances = np.pad(sds**2, ((0, 0), (0, len(self.basis) - self.k)), constant_values=1)
        return self.scaler.mean_ + means @ self.basis[: self.k], variances

    def predict(self, x: np.ndarray, return_std: bool) -> tuple[np.ndarray, np.ndarray]:
        outputs, variances = self.components(x)
        return outputs, np.sqrt(variances @ self.basis**2)


def timed(function: Callable, *arguments: object, **options: object) -> tuple[object, float]:
    """The result, and its CPU seconds on one thread."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        return function(*arguments, **options), time.process_time() - start


def parse_options(description: str, parts: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, help="the folder of the training sets")
    parser.add_argument(
        "--peers", help="a folder of Python packages with the peers; without it they are left out"
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    sys.path += [options.peers] if options.peers else []
    return options
