"""The manual's links, its reference and its tutorial."""

import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_setup

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def execute(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_parse(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        headings = (
            re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        )
        assert anchor in [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings], name
    assert all(tomllib.loads(text) for kind, text in blocks(page) if kind == "toml")


@pytest.mark.parametrize("name", ["campaign", "chain", "emulator", "events", "inference", "three-dimensions"])
def test_a_fragment_of_a_campaign_file_is_accepted_once_completed(name, tmp_path):
    api.init("python-model", folder := tmp_path / "own")
    fragments = [text for kind, text in blocks(ROOT / f"docs/{name}.md") if kind == "toml"]
    assert fragments
    for text in fragments:
        system = next(iter(tomllib.loads(text).get("systems", ["lead"])))
        (folder / "rows.csv").write_text(
            f"observable,system,species,cent_min,cent_max,value,error\ndN_dy,{system},pi+,0,5,300,10\n"
        )
        rest = {
            "[model]": 'kind = "chain"' + '\ninitial = { kind = "trento" }' * ("[model.initial]" not in text),
            "[data]": 'file = "rows.csv"',
            f"[systems.{system}]": 'nuclei = ["Pb", "Pb"]\nsqrt_s_nn = 2760' * ('"python"' not in text),
            "[parameters]": "\n".join(f"{own}.value = 0.5" for own in re.findall(r'"{(\w+)}"', text)),
        }
        text += "".join(f"{head}\n{body}\n" for head, body in rest.items() if body and head not in text)
        (folder / "campaign.toml").write_text(text)
        setup = load_setup(folder / "campaign.toml")
        setup.check_point(setup.middle)


def test_the_reference_is_current_and_every_key_is_explained():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["page"]() == reference["PAGE"].read_text(encoding="utf-8"), "Run docs/reference.py."
    missing = []
    for table in reference["tables"]():
        text = "".join((ROOT / f"docs/{name}.md").read_text(encoding="utf-8") for name in table.pages.split())
        keys = [key for key, *_ in reference["keys"](table)]
        missing += [(table.heading, key) for key in keys if not re.search(rf"[`.[\n]{key}\b", text)]
    assert not missing


def test_the_tutorial_does_what_it_says(tmp_path):
    verdicts, report = [], tmp_path / "runs/thermal/report.html"
    for kind, text in blocks(ROOT / "docs/tutorial.md"):
        if kind != "sh":
            (tmp_path / text.split()[1]).write_text(text)
        elif "--cluster" not in text:
            execute(tmp_path, "sh", "-ec", text)
            verdicts += re.findall(r'id="verdict" class="(\w+)"', report.read_text())
    assert verdicts[:2] == ["caution", "good"]
    assert (tmp_path / "event.png").stat().st_size > 10_000
    submission = api.submit(tmp_path / "hydro.toml", tmp_path / "slurm.toml", dry_run=True)
    assert "#SBATCH" in repr(submission)


def test_the_examples_in_python_run(tmp_path):
    folder = api.init("python-model", tmp_path / "own").parent
    for page in ("python", "store"):
        (code,) = (text for kind, text in blocks(ROOT / f"docs/{page}.md") if kind == "python")
        assert "temperature" in execute(folder, sys.executable, "-c", code)
