import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from littlebang.orchestrator import api

CAMPAIGN = """\
seed = 3
[parameters]
x = { min = 0, max = 1 }
y = { min = -1, max = 1 }
[design]
points = 24
validation = 4
[model]
kind = "python"
function = "model.py:f"
[data]
file = "data.csv"
"""
MODEL = """\
import os, pathlib, signal, time
HERE = pathlib.Path(__file__).parent

def f(p, rng):
    x, y = p["x"], p["y"]
    with open(HERE / "calls", "a") as calls:
        print(x, y, file=calls)
    # MORE
    return {"sum": (x + y + rng.normal(0, 0.002), 0.002), "difference": x - y, "product": x * y}
"""
DATA = "observable,value,error,group\nsum,0.7,0.1,first\ndifference,0.3,0.1,second\n"


class Study:
    """A small campaign in a folder. Its model notes every call."""

    def __init__(self, folder):
        self.folder, self.file, self.out = folder, folder / "campaign.toml", folder / "runs" / "campaign"
        self.started = []
        for name, text in {
            "campaign.toml": CAMPAIGN,
            "model.py": MODEL,
            "data.csv": DATA,
            "calls": "",
        }.items():
            (folder / name).write_text(text)

    def edit(self, old, new, name="campaign.toml"):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def add(self, text):
        self.file.write_text(f"{self.file.read_text()}{text}\n")

    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def slow_down(self, seconds):
        """Let each call sleep, except while the file `quick` exists. That file is no part of any key."""
        self.edit(
            "# MORE", f"time.sleep(0 if (HERE / 'quick').exists() else {seconds})\n    # MORE", "model.py"
        )

    def undisturbed(self, until="simulate"):
        """The results of a quick local run in another folder."""
        (self.folder / "quick").touch()
        results = api.run(self.file, out=self.folder / "calm", workers=1, until=until, quiet=True)
        (self.folder / "quick").unlink()
        (self.folder / "calls").write_text("")
        return results

    def simulate(self, **options):
        return api.run(self.file, until="simulate", quiet=True, **{"workers": 1} | options).simulations()

    def profile(self, **settings):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        (self.folder / "cluster.toml").write_text("".join(lines))
        return self.folder / "cluster.toml"

    def status(self):
        return api.status(self.out) if (self.out / "store.zarr").exists() else api.Status("absent")

    @staticmethod
    def wait_for(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    def start(self, *arguments, before=()):
        """The command line, in a process group of its own."""
        command = [*before, Path(sys.executable).with_name("littlebang"), *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, cwd=self.folder, text=True, start_new_session=True, **pipes)
        self.started.append(process)
        return process

    def cli(self, *arguments, expect=0, before=()):
        return self.finish(self.start(*arguments, before=before), expect)

    @staticmethod
    def finish(process, expect=0):
        output, errors = process.communicate(timeout=300)
        assert (process.returncode, "Traceback" in errors) == (expect, False), errors
        return output + errors


@pytest.fixture(scope="session")
def new_study(tmp_path_factory):
    return lambda: Study(tmp_path_factory.mktemp("study"))


@pytest.fixture
def study(new_study):
    study = new_study()
    yield study
    for process in study.started:
        process.kill()


@pytest.fixture
def testbed():
    """The private machine that .ci/testbed sets up: it has SLURM, and this folder on a disk of 64 MB."""
    if not (folder := os.environ.get("LITTLEBANG_TESTBED")):
        pytest.skip("this needs the daemons and rights of .ci/testbed")
    return Path(folder)


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    quiet = [f"--disable-{name}" for name in ("background-networking", "component-update", "sync", "quic")]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=quiet) as own:
        yield own


@pytest.fixture
def pieces(study, monkeypatch):
    """The study, with a model that has placeholders and several tasks per point."""
    from littlebang.runners.registry import KINDS

    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(KINDS, "pieces", ("pieces_model", "PiecesModel"))
    study.edit('"python"\nfunction = "model.py:f"', '"pieces"\nevents = 3\nwidth = "{x}"\nshift = "{y}"')
    return study
