import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path


def test_compiling_and_loading_the_kernels_give_the_same_bits(tmp_path):
    campaign = files("littlebang.examples") / "novak2013/campaign.toml"
    command = [Path(sys.executable).with_name("littlebang"), "simulate", campaign, "--samples", "20", "--to"]
    for name in ("compiled.csv", "loaded.csv"):
        subprocess.run([*command, tmp_path / name], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert list(tmp_path.glob("littlebang-kernels-*/**/*.nbc"))
    assert (tmp_path / "compiled.csv").read_text() == (tmp_path / "loaded.csv").read_text()
