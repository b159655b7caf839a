import subprocess
import sys
from pathlib import Path

import pytest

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
import os, pathlib, time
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

    def start(self, *arguments):
        """The command line, in a process group of its own."""
        command = [Path(sys.executable).with_name("littlebang"), *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, text=True, start_new_session=True, **pipes)

    def cli(self, *arguments, expect=0):
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=300)
        assert (process.returncode, "Traceback" in errors) == (expect, False), errors
        return output + errors


@pytest.fixture(scope="session")
def new_study(tmp_path_factory):
    return lambda: Study(tmp_path_factory.mktemp("study"))


@pytest.fixture
def study(new_study):
    return new_study()


@pytest.fixture
def pieces(study, monkeypatch):
    """The study, with a model that has placeholders and several tasks per point."""
    from littlebang.runners.registry import KINDS

    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(KINDS, "pieces", ("pieces_model", "PiecesModel"))
    study.edit('"python"\nfunction = "model.py:f"', '"pieces"\nevents = 3\nwidth = "{x}"\nshift = "{y}"')
    return study
