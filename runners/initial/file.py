"""An initial entropy density from a NumPy archive."""

import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import ndimage

from littlebang.runners.files import InputFiles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import InitialState
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import SMOOTH_SPACING, Medium
from littlebang.runners.model import Array, ModelInputError, Summary

MAX_BYTES = 256 << 20
MAX_WIDTH = 200.0
"""fm."""
FINEST_SPACING = 0.05
"""fm. Only an explicit setting goes below it."""


@dataclass(frozen=True)
class Profile:
    """Point values of the entropy density [y, x] in fm^-3, centred on the origin, with vacuum around them."""

    entropy: Array
    spacing: float
    tau: float

    @cached_property
    def resolving_spacing(self) -> float:
        """0.7 sqrt(sum |grad s|^2 / sum (laplace s)^2): half the width of a Gaussian lump."""
        ky, kx = (2 * np.pi * np.fft.fftfreq(size, self.spacing) for size in self.entropy.shape)
        k2 = kx**2 + ky[:, None] ** 2
        power = k2 * np.abs(np.fft.fft2(self.entropy)) ** 2
        length = np.sqrt(power.sum() / np.sum(k2 * power)) if power.any() else np.inf
        return float(np.clip(round(0.7 * length, 2), FINEST_SPACING, SMOOTH_SPACING))

    def resample(self, spacing: float) -> Array:
        """Cubic interpolation onto an odd-sized grid that ends in vacuum. It keeps the total entropy."""
        axes = []
        for size in self.entropy.shape:
            half = int((size / 2 + 2) * self.spacing / spacing) + 2
            axes.append(np.arange(-half, half + 1) * spacing / self.spacing + (size - 1) / 2)
        values = ndimage.map_coordinates(
            self.entropy, np.meshgrid(*axes, indexing="ij"), mode="grid-constant"
        )
        values = values.clip(0)
        return values * (self.entropy.sum() / (values.sum() or 1) * (self.spacing / spacing) ** 2)

    def medium(self, spacing: float, energy_of: Callable[[Array], Array]) -> Medium:
        energy = energy_of(self.resample(spacing))
        y, x = -spacing * (np.array(energy.shape) // 2)
        return Medium(tau=self.tau, spacing=spacing, corner=(x, y), energy=energy)


def read_profile(path: Path) -> Profile:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= MAX_BYTES:
            with np.load(path) as stored:
                arrays = {
                    name.lower(): stored[name] for name in stored if name.lower() in ("s", "dx", "tau0")
                }
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as cause:
        hint = ' SMASH\'s initial conditions take kind = "smash-file".' * (path.suffix in (".dat", ".oscar"))
        raise ModelInputError(
            f"{path}: cannot be read as an archive from numpy.savez ({cause}).{hint}"
        ) from None
    if unpacked > MAX_BYTES:
        raise ModelInputError(f"{path}: its arrays exceed the limit of {MAX_BYTES >> 20} MiB.")
    return checked_profile(path, arrays)


def checked_profile(path: Path, arrays: Summary) -> Profile:
    for name in ("s", "dx", "tau0"):
        if name not in arrays or arrays[name].dtype.kind not in "fiu":
            raise ModelInputError(f"{path}: has no numbers called {name!r}. It needs s[y, x], dx and tau0.")
    for name, low, high in (("dx", 0.001, 2), ("tau0", 0.01, 20)):
        if arrays[name].size != 1 or not low <= arrays[name].item() <= high:
            raise ModelInputError(
                f"{path}: {name} must be one number from {low} to {high} fm, but is {arrays[name]}."
            )
    entropy, spacing = arrays["s"].astype(float), float(arrays["dx"].item())
    if entropy.ndim != 2 or min(entropy.shape) < 3:
        raise ModelInputError(f"{path}: s must be a grid [y, x], but has the shape {entropy.shape}.")
    if max(entropy.shape) * spacing > MAX_WIDTH:
        raise ModelInputError(f"{path}: the grid is wider than the limit of {MAX_WIDTH:g} fm. Is dx in fm?")
    if (wrong := ~np.isfinite(entropy) | (entropy < -1e-9)).any():
        y, x = np.argwhere(wrong)[0]
        raise ModelInputError(f"{path}: s[{y}, {x}] is {entropy[y, x]}, but must be finite and not negative.")
    return Profile(entropy, spacing, float(arrays["tau0"].item()))


class FromFile(InitialState):
    kind: Literal["file"] = "file"
    path: str
    norm: PositiveFloat = 1.0
    """Multiplies the entropy density."""
    tau0: float | None = Field(default=None, ge=0.01, le=20)
    """Replaces the file's. The entropy density stays as it is."""

    @property
    def entries(self) -> tuple[str, ...]:
        return "ecc2", "ecc3"

    @property
    def single(self) -> str:
        return self.path

    def _profile(self, files: InputFiles) -> Profile:
        return files.read(self.path, read_profile, "model.initial.path")

    def start(self, files: InputFiles) -> float:
        written = self._profile(files).tau
        return self.tau0 or written

    def medium(
        self, collision: Collision, eos: EquationOfState, spacing: float | None, files: InputFiles
    ) -> Medium:
        profile = self._profile(files)
        medium = profile.medium(
            spacing or profile.resolving_spacing, lambda s: eos.energy_at_entropy(self.norm * s)
        )
        return replace(medium, tau=self.start(files))

    def warnings(self, collision: Collision, files: InputFiles) -> list[str]:
        entropy = self._profile(files).entropy
        edge = max(entropy[[0, -1]].max(), entropy[:, [0, -1]].max())
        if edge > 0.01 * entropy.max():
            return [f"{self.path}: s is still {edge:.3g} fm^-3 at the edge of the grid. Beyond it is vacuum."]
        return []
