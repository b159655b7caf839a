"""Times every command and its Python call, in wall time, on a small input and on a large one.

    python benchmarks/commands.py [--only WORD]...

The large inputs are ten times the usual size. Python calls run in a process that has made the imports.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from littlebang.orchestrator import api


class Size(NamedTuple):
    points: int
    parameters: int
    observables: int
    predictions: int
    bins: int
    samples: int


SIZES = Size(40, 4, 20, 10, 10, 60), Size(600, 12, 300, 10_000, 500, 2500)
MODEL = """\
import numpy as np
SLOPES = np.random.default_rng(0).normal(0, 1 / {0}**0.5, ({0}, {1}))

def f(parameters, rng):
    values = 3 + np.sin((np.array(list(parameters.values())) - 0.5) @ SLOPES) + rng.normal(0, 0.02, {1})
    return {{f"y{{k}}": (value, 0.02) for k, value in enumerate(values)}}
"""
CHAIN = """\
parameters.norm = {{ min = 0.9, max = 1.1 }}
design.points = 2
systems.AuAu = {{ nuclei = ["Au", "Au"], sqrt_s_nn = 200 }}
data.file = "rows.csv"
[model]
kind = "chain"
events = {0}
samples = {1}
keep_samples = {1}
initial.norm = "{{norm}}"
"""


def write_inputs(size: Size) -> None:
    names, rows = [f"x{k}" for k in range(size.parameters)], np.arange(size.observables)
    data = {
        "observable": [f"y{k}" for k in rows],
        "value": 3,
        "error": 0.2,
        "group": rows // 10,
        "x": rows % 10,
    }
    pd.DataFrame(data).to_csv("data.csv", index=False)
    points = np.random.default_rng(0).random((size.predictions, len(names)))
    pd.DataFrame(points, columns=names).to_csv("points.csv", index=False)
    ranges = "".join(f"parameters.{name} = {{ min = 0, max = 1 }}\n" for name in names)
    bins = "".join(f"{k + 0.5},{k},{k + 1},1.0,0.1,-0.1\n" for k in range(size.bins))
    texts = {
        "model.py": MODEL.format(size.parameters, size.observables),
        "own.toml": f"{ranges}design = {{ points = {size.points}, validation = {size.points // 10} }}\n"
        'model = { kind = "python", function = "model.py:f" }\ndata.file = "data.csv"\n',
        "chain.toml": CHAIN.format(-(-size.samples // 250), min(size.samples, 250)),
        "rows.csv": "observable,cent_min,cent_max,value,error\ndN_dy,20,30,1,1\nv2{2},20,30,1,1\n",
        "cuts.csv": "observable\ndN_dy\nv2{2}\n",
        "hepdata.csv": f"#: table_doi: none\nPT [GEV],PT [GEV] LOW,PT [GEV] HIGH,N,stat +,stat -\n{bins}",
        "slurm.toml": 'kind = "slurm"\ncores = 2\nmemory = "4 GB"\nwalltime = "1 h"\n',
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    api.run("chain.toml", out="kept", until="simulate", quiet=True)
    api.particles("kept", "hadrons.oscar")


CALLS = {
    "--help": None,
    "init quickstart copy": lambda: api.init("quickstart", "copy"),
    "check own.toml --out copy": lambda: api.check("own.toml", out="copy"),
    "run own.toml --out copy": lambda: api.run("own.toml", out="copy", quiet=True),
    "run own.toml --out done": lambda: api.run("own.toml", out="done", quiet=True),
    "submit own.toml --cluster slurm.toml --dry-run": lambda: api.submit(
        "own.toml", "slurm.toml", dry_run=True
    ),
    "status done": lambda: api.status("done"),
    "cancel done": lambda: api.cancel("done"),
    "report done": lambda: api.report("done"),
    "export done posterior/all --to out.csv": lambda: api.export("done", "posterior/all"),
    "predict done points.csv --to out.csv": lambda: api.predict("done", "points.csv"),
    "compare done": lambda: api.compare("done"),
    "import hepdata.csv --to out.csv": lambda: api.read_hepdata("hepdata.csv"),
    "simulate chain.toml --to out.csv": lambda: api.simulate("chain.toml"),
    "particles kept --to out.oscar": lambda: api.particles("kept", "out.oscar"),
    "analyze hadrons.oscar --data cuts.csv --to out.csv": lambda: api.analyze(["hadrons.oscar"], "cuts.csv"),
    "flow-pca hadrons.oscar": lambda: api.flow_pca(["hadrons.oscar"]),
}


def seconds(call, *arguments, **options) -> str:
    shutil.rmtree("copy", ignore_errors=True)
    Path("out.csv").unlink(missing_ok=True)
    start = time.perf_counter()
    call(*arguments, **options)
    return f"{time.perf_counter() - start:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append")
    only = parser.parse_args().only
    table = {line: [] for line in CALLS if not only or line.split()[0] in only}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(size)
            api.run("own.toml", out="done", quiet=True)
            for line, cells in table.items():
                command = [Path(sys.executable).with_name("littlebang"), *line.split()]
                cells.append(seconds(subprocess.run, command, check=True, capture_output=True))
                cells.append(seconds(CALLS[line]) if CALLS[line] else "")
    print("| Seconds | Small: command | Python | Large: command | Python |\n|---|---|---|---|---|")
    for line, cells in table.items():
        print(f"| `{line}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
