"""Scores and times emulators on published training sets, beside scikit-learn and surmise.

python benchmarks/emulators.py SETS [--peers FOLDER] [--parts split folds]
"""

from functools import partial

import numpy as np
from published import RECIPE, FieldEmulator, Published, parse_options, timed


class Surmise:
    def __init__(self, data: Published, rows: np.ndarray, method: str) -> None:
        import surmise
        from surmise.emulation import emulator

        surmise.set_RNG(np.random.default_rng(1))
        self.index = np.arange(data.y.shape[1])[:, None]
        arguments = {"simsd": data.errors[rows].T} if method == "PCSK" else {}
        self.model = emulator(
            x=self.index, theta=data.x[rows], f=data.y[rows].T, method=method, args=arguments
        )

    def predict(self, x: np.ndarray, return_std: bool) -> tuple[np.ndarray, np.ndarray]:
        prediction = self.model.predict(x=self.index, theta=x)
        return prediction.mean().T, np.sqrt(prediction.var().T)


def score(label: str, data: Published, train: partial, tests: list[np.ndarray]) -> None:
    """Print the median E and the coverage, pooled over the sets of test runs, and the mean time to train."""
    predicted, sd, seconds = np.zeros_like(data.y), np.zeros_like(data.y), []
    for test in tests:
        emulator, cost = timed(train, ~test)
        predicted[test], sd[test] = timed(emulator.predict, data.x[test], return_std=True)[0]
        seconds.append(cost)
    tested = np.any(tests, axis=0)
    miss, truth = (predicted - data.y)[tested], data.y[tested]
    error = np.median(np.sqrt(np.nanmean((miss / np.where(truth == 0, np.nan, truth)) ** 2, axis=0)))
    coverage = np.mean(np.abs(miss) < 1.96 * sd[tested])
    print(f"  {label:<38}E {error:.4f}   coverage {coverage:.3f}{np.mean(seconds):8.2f} CPU s", flush=True)


def main() -> None:
    options = parse_options(__doc__, ["split", "folds"])
    for name, components, method in (("jetscape-pbpb2760", 10, "PCGP"), ("duke2015-glauber", 5, "PCSK")):
        data = Published(options.sets / name)
        trainers = {
            "default": partial(data.fit),
            "scikit-learn": partial(FieldEmulator, data, components=components),
            "ours, with the same settings": partial(data.fit, components=components, **RECIPE),
        }
        if name.startswith("jetscape"):
            trainers["default, with viscosity inputs"] = partial(data.fit, inputs=[data.viscosity_inputs()])
        if "folds" in options.parts:
            print(f"{name}, four folds")
            for label, train in trainers.items():
                score(label, data, train, [np.arange(len(data.x)) % 4 == fold for fold in range(4)])
        if "split" in options.parts:
            print(f"{name}, the given split")
            peers = {f"surmise {method}": partial(Surmise, data, method=method)} if options.peers else {}
            for label, train in (trainers | peers).items():
                score(label, data, train, [data.test])


if __name__ == "__main__":
    main()
