"""Any program, as a model and as a stage."""

import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from chains import chain, keys, simulate
from hypothesis import given, settings
from hypothesis import strategies as st

from littlebang.runners.model import InputChanged, ModelInputError, Request, SimulationError
from littlebang.runners.programs.templates import filled, names_in
from littlebang.runners.registry import load_model

PERIPHERAL = {"cent_min": 50, "cent_max": 60}
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent)


@pytest.fixture
def program(tmp_path):
    def write(text, name="sim", start="#!/bin/sh\n"):
        (tmp_path / name).write_text(start + text)
        (tmp_path / name).chmod(0o755)

    return write


@pytest.fixture
def model(tmp_path):
    def load(*command, **table):
        table = {"kind": "command", "command": list(command), "output": "out.csv", **table}
        found = load_model(table, systems={}, requests=[Request(observable="a")], folder=tmp_path)
        found.freeze(tmp_path / "results/inputs")
        return found

    return load


def are_gone(path):
    pids = list(map(int, path.read_text().split()))
    return pids and not any(
        psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie" for pid in pids
    )


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(allow_nan=False, allow_infinity=False), st.text(st.characters(exclude_characters="{}$")))
def test_a_placeholder_keeps_every_bit_and_other_text_stays(value, text):
    assert float(filled("{x}", {"x": value})) == value
    others = '{2212: 79} ${HOME} {} {"a": 1}'
    assert filled(f"{text}{{{{x}}}} {{x:d}} {others}", {"x": 2.6}) == f"{text}{{x}} 3 {others}"
    assert names_in(f"{text}{{{{y}}}}{{x:.2f}}{others}") == ["x"]


@pytest.mark.parametrize(
    "lines",
    [
        "observable,value,error\\nb,1,\\na,$1,0.5",
        "a,$1,0.5\\nb,1",
        "A title\\n\\nValue\\tError\\tObservable\\n$1\\t0.5\\ta",
        "a $1 0.5",
    ],
)
def test_a_command_gets_its_parameters_and_gives_its_table(program, model, lines):
    program(f'printf "{lines}\\n" > out.csv')
    found = simulate(model("./sim", "{x}"), {"x": 0.1 + 0.2})
    assert (found.values[0], found.errors[0]) == (0.1 + 0.2, 0.5)


def test_templates_inputs_and_seeds_reach_a_private_folder(program, model, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/n.txt").write_text("5\n")
    (tmp_path / "sim.in").write_text("x={x}\nseed={seed}\n")
    (tmp_path / "out.csv").write_text("a,-1\n")
    program(
        '. ./conf; echo "a,$(($x * $(cat tables/n.txt) + $N)),$seed" > $1\n'
        f'echo 0 > tables/n.txt; stat -c "%a %n" $PWD > {tmp_path}/was'
    )
    own = model("./sim", "out.csv", templates={"conf": "sim.in"}, inputs=["tables"], environment={"N": "1"})
    first, again, other = (simulate(own, {"x": 2}, seed) for seed in (1, 1, 2))
    assert (first.values[0], first.errors[0]) == (11, again.errors[0]) != (11, other.errors[0])
    mode, folder = (tmp_path / "was").read_text().split()
    assert (mode, os.path.exists(folder), (tmp_path / "out.csv").read_text()) == ("700", False, "a,-1\n")
    assert own.placeholders() == {"x": f"{tmp_path}/sim.in, line 1"}
    assert own.provenance({})[0]["random"] == "seeded"
    assert "not seeded" in model("./sim").provenance({})[0]["random"]


def test_an_argument_stays_text(program, model):
    program('echo "a,${#1}"')
    assert simulate(model("./sim", text := "$(touch x); `y` * 'z", output="stdout")).values[0] == len(text)


def test_the_key_follows_the_content_of_all_that_is_run_or_read(program, model, tmp_path):
    program("import helper", "sim.py", "")
    for name in ("helper.py", "data.txt", "more.txt", "template"):
        (tmp_path / name).write_text("")

    def key(**more):
        return keys(
            model(
                sys.executable,
                "sim.py",
                "--data=data.txt",
                inputs=["more.txt"],
                templates=["template"],
                **more,
            )
        )[0]

    seen = [key()]
    assert key(time_limit="2 min") == seen[0] != key(environment={"A": "b"})
    for name in ("sim.py", "helper.py", "data.txt", "more.txt", "template"):
        (tmp_path / name).write_text((tmp_path / name).read_text() + "\n# changed")
        seen.append(key())
    assert len(set(seen)) == 6


@pytest.mark.parametrize(
    "command",
    [
        ["./sim"],
        ["sh", "-c", "./sim && true"],
        [sys.executable, "-m", "main"],
        ["env", "-u", "test", "./sim"],
        ["nice", "sh", "-c", "./sim"],
    ],
)
def test_a_scripts_modules_count_however_it_is_started(program, model, tmp_path, command):
    for name in ("sim", "main.py"):
        program(
            "import helper\nopen('out.csv', 'w').write(f'a,{helper.A}')", name, f"#!{sys.executable} -B\n"
        )
    found = []
    for value in (1, 22):
        (tmp_path / "helper.py").write_text(f"A = {value}")
        own = model(*command)
        assert simulate(own).values[0] == value
        found += keys(own)
    assert found[0] != found[1]


def test_a_launchers_options_stay_as_they_are(program, model, tmp_path):
    program('test "$1 $2 $3 $(cat $4)" = "-p test -hostfile here" && shift 4 && exec "$@"', "srun")
    program("echo a,1 > out.csv")
    (tmp_path / "hosts").write_text("here")
    own = model("./srun", "-p", "test", "-hostfile", "./hosts", "./sim")
    assert simulate(own).values[0] == 1
    assert [Path(each["path"]).name for each in own.provenance({})] == ["srun", "sim"]


def test_placeholders_in_formats_variables_and_the_output(program, model):
    program('printf "# name value stat_err\\na $1 $ERROR\\n" | tr E D > "out_$2.csv"')
    own = model("./sim", "{x:+.2E}", "{seed}", environment={"ERROR": "{y}", "N": 1}, output="out_{seed}.csv")
    found = simulate(own, {"x": 0.12345, "y": 0.5})
    assert (found.values[0], found.errors[0]) == (0.123, 0.5)


def test_the_users_files_are_neither_overwritten_nor_taken_for_output(program, model, tmp_path):
    (tmp_path / "events.dat").write_bytes(bytes(9 << 20))
    (tmp_path / "table.csv").write_text("a,2\n")
    program('echo new > "$1"; sed s/2/3/ table.csv > $2')
    assert (
        simulate(model("./sim", "events.dat", "new.csv", inputs=["table.csv"], output="*.csv")).values[0] == 3
    )
    assert (tmp_path / "events.dat").stat().st_size == 9 << 20
    with pytest.raises(SimulationError, match=r"wrote no table\.csv"):
        simulate(model("./sim", "events.dat", "new.csv", inputs=["table.csv"], output="table.csv"))


def test_a_program_that_changes_stops_the_run(program, model):
    program("echo a,1 > out.csv")
    own = model("./sim")
    program("echo a,1 > out.csv")
    assert simulate(own).values[0] == 1
    program("echo a,2 > out.csv")
    with pytest.raises(InputChanged, match="sim has changed"):
        simulate(own)


@pytest.mark.parametrize(
    ("command", "table", "message"),
    [
        (["./gone"], {}, "model.command: there is no program .*gone"),
        (["no-such-program"], {}, "not on the PATH"),
        (["sim"], {}, "write './sim'"),
        (["./plain"], {}, "is not executable"),
        (["env", "A=1", "./gone"], {}, "there is no program"),
        (["env", "no-such-program"], {}, "none of the arguments of env"),
        (["sh", "gone.sh"], {}, "there is no file .*gone.sh"),
        (["./sim"], {"inputs": ["gone"]}, "model.inputs: .*gone"),
        (["./sim"], {"output": "../out.csv"}, "model.output: .* within the folder"),
        (["./sim"], {"templates": {"/tmp/x": "plain"}}, "within the folder"),
        (["./sim"], {"time_limit": "1,5 h"}, "model.time_limit"),
        ([], {"command": "./sim --fast"}, "list of arguments"),
    ],
)
def test_faults_are_found_before_anything_runs(program, model, tmp_path, command, table, message):
    program("")
    (tmp_path / "plain").touch()
    with pytest.raises(ModelInputError, match=message):
        load_model(
            {"kind": "command", "command": command, "output": "o", **table},
            systems={},
            requests=[],
            folder=tmp_path,
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo a,1 > out.csv; exit 3", "exited with status 3"),
        ("kill -SEGV $$", "Segmentation fault"),
        ("", "wrote no out.csv"),
        ("echo a,1.2.3 > out.csv", "out.csv, line 1, column 'value'"),
        ("printf 'a,1\\na,2\\n' > out.csv", "line 2: 'a' is listed twice"),
    ],
)
def test_a_failure_keeps_its_log(program, model, tmp_path, text, message):
    program(f"echo last words >&2\n{text}")
    with pytest.raises(SimulationError, match=f"sim failed.*{message}.*last printed: last words"):
        simulate(model("./sim"))
    assert next(tmp_path.glob("results/failed/sim-*/program.log")).read_text() == "last words\n"


def test_a_program_may_end_with_another_status(program, model):
    program("echo a,1 > out.csv; exit 1")
    assert simulate(model("./sim", exit_codes=[0, 1])).values[0] == 1


@pytest.mark.parametrize("ending", ["echo a,1 > out.csv", "trap '' TERM; sleep 100"])
def test_no_process_outlives_a_run(program, model, tmp_path, ending):
    note = f"echo $$ >> {tmp_path}/pids; exec sleep 100"
    program(f"sh -c '{note}' &\n(setsid sh -c '{note}' &)\nsleep 0.3; echo $$ >> {tmp_path}/pids\n{ending}")
    began = time.monotonic()
    try:
        assert simulate(model("./sim", time_limit=2)).values[0] == 1
    except SimulationError as error:
        assert "ran past model.time_limit, 2 s" in str(error) and "sleep" in ending
    assert are_gone(tmp_path / "pids") and time.monotonic() - began < 50


@pytest.mark.skipif(not MPIEXEC, reason="MPI is not installed")
def test_an_mpi_program_runs_and_is_ended_whole(program, model, tmp_path):
    text = f"""
import os, sys, time
from mpi4py import MPI
print(os.getpid(), file=open("{tmp_path}/pids", "a"), flush=True)
total = MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank + 1)
time.sleep(float(sys.argv[1]))
if MPI.COMM_WORLD.rank == 0:
    open("out.csv", "w").write(f"a,{{total}}")
"""
    program(text, start=f"#!{sys.executable}\n")
    assert simulate(model(MPIEXEC, "-n", 3, "./sim", "{wait}"), {"wait": 0}).values[0] == 6
    with pytest.raises(SimulationError, match="time_limit"):
        simulate(model(MPIEXEC, "-n", 3, "./sim", "{wait}", time_limit=3), {"wait": 100})
    assert are_gone(tmp_path / "pids")


BLOBS = """
import sys, numpy as np
rng, x = np.random.default_rng(int(sys.argv[1])), np.arange(-20, 21) * 0.3
for event in range(int(sys.argv[2])):
    np.savetxt(f"s{event}.dat", float(sys.argv[3]) * rng.random() * np.exp(-(x**2 + x[:, None] ** 2 / 2) / 2))
"""


def test_a_program_as_the_initial_state_has_classes_of_its_entropy(program, tmp_path):
    program(BLOBS, "blobs.py", "")
    initial = {"kind": "command", "command": [sys.executable, "blobs.py", "{seed}", "{events}", "{peak}"]}
    initial |= {"output": "s*.dat", "spacing": 0.3, "tau0": 0.6, "pool": 200}
    rows = [
        {"observable": name, "cent_min": low, "cent_max": low + 20}
        for name in ("mult", "dNch_deta")
        for low in (0, 40)
    ]
    table = {"systems": {}, "initial": initial, "centrality": "entropy", "events": 40, "hadrons": 500}
    found = simulate(own := chain(rows, tmp_path, **table), {"peak": 60})
    wanted = np.array([0.9, 0.5]) * 60 * 2 * np.pi * 2**0.5
    assert np.all(np.abs(found.values[:2] - wanted) < 3 * found.errors[:2]) and np.all(
        found.errors[:2] < 0.08 * wanted
    )
    assert found.values[2] / found.values[3] == pytest.approx(found.values[0] / found.values[1], rel=0.15)
    assert own.placeholders() == {"peak": "model.initial.command.4"}
    alone = simulate(chain(rows[:2], tmp_path, **table | {"events": 400}), {"peak": 60})
    assert np.all(np.abs(alone.values - wanted) < 3 * alone.errors)


BJORKEN = """
import sys, numpy as np
x, y, e = np.loadtxt("medium.dat", usecols=(0, 1, 2)).T
start, step, switch = map(float, sys.argv[1:])
table = np.loadtxt("eos.dat")
rows = np.zeros((np.sum(hot := e > switch), 16))
rows[:, 0] = start * np.interp(e[hot], table[:, 0], table[:, 2]) / np.interp(switch, table[:, 0], table[:, 2])
rows[:, 1], rows[:, 2], rows[:, 3] = x[hot], y[hot], step**2
np.savetxt("surface.txt", rows)
"""
PIONS = """
import sys, numpy as np
volume = np.loadtxt(sys.argv[1])[:, 4].sum()
print("OSC1997A\\nfinal_id_p_x\\n")
for event in range(int(sys.argv[2])):
    print(event, round(volume), 0, 0)
    print("1 211 0.3 0.4 0 0.519 0.139 0 0 0 5\\n" * round(volume), end="")
"""


def test_programs_as_hydro_and_sampler_keep_the_entropy(program, tmp_path):
    program(BJORKEN, "hydro.py", ""), program(PIONS, "sampler.py", "")
    x = np.arange(-15, 16) * 0.3
    np.savez(tmp_path / "s.npz", s=40.0 * (np.hypot(x, x[:, None]) < 3), dx=0.3, tau0=0.5)
    hydro = {"kind": "command", "output": "surface.txt", "spacing": 0.3}
    hydro["command"] = [sys.executable, "hydro.py", "{start_time}", "{grid_spacing}", "{switch_energy}"]
    sampler = {
        "kind": "command",
        "command": [sys.executable, "sampler.py", "surface.dat", "{events}"],
        "output": "stdout",
    }
    table = {"initial": {"kind": "file", "path": "s.npz"}, "hydro": hydro, "particlization": sampler}
    own = chain(
        [{"observable": "dN_dy"}, {"observable": "mean_pT"}],
        tmp_path,
        {},
        samples=20,
        cascade={"kind": "none"},
        **table,
    )
    eos = own._at({}, next(iter(own._rows))).pipeline.eos
    entropy = 0.5 * 40 * 0.09 * np.sum(np.hypot(x, x[:, None]) < 3)
    wanted = entropy / eos.entropy(np.array(eos.energy_at_temperature(0.15)))
    np.testing.assert_allclose(simulate(own).values, [wanted, 0.5], rtol=0.005)


def test_a_program_as_the_cascade_takes_all_events_of_a_task_in_one_run(program, tmp_path):
    program(f'echo $3 >> {tmp_path}/calls; cp "$1" "$2"')
    rows = [{"observable": name, "cent_min": 60, "cent_max": 100} for name in ("dN_dy", "mean_pT")]
    table = {"initial": {"kind": "trento"}, "centrality": "entropy", "events": 8, "hadrons": 0}
    copy = {"kind": "command", "command": ["./sim", "particles.oscar", "out", "{events}"], "output": "out"}
    found = simulate(chain(rows, tmp_path, cascade=copy, **table))
    wanted = simulate(chain(rows, cascade={"kind": "none"}, particlization={"boundary": "open"}, **table))
    np.testing.assert_allclose(found.values, wanted.values, 1e-12)
    assert len((tmp_path / "calls").read_text().split()) == 2

    program('head -n 4 "$1" > "$2"')
    with pytest.raises(SimulationError, match=r"sim failed\. out, line 5: .*cut short"):
        simulate(chain(rows, tmp_path, cascade=copy, **table))
    with pytest.raises(ModelInputError, match="needs 'open'"):
        chain(rows, tmp_path, cascade=copy, particlization={"boundary": "cyclic"}, **table).check({})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"hydro": {"kind": "osuhydro"}}, "Did you mean 'osu-hydro'"),
        ({"hydro": {"kind": "music", "command": ["./gone"]}}, "model.hydro.command: there is no program"),
        ({"hydro": {"kind": "music", "options": {"Minmod": 1}}}, "Did you mean 'Minmod_Theta'"),
        (
            {"hydro": {"kind": "osu-hydro", "bulk": {"form": "peak", "norm": 1}}},
            "bulk.form: 'peak' is unknown",
        ),
        (
            {"hydro": {"kind": "vhlle"}},
            "takes a list of hadrons, but model.initial .* boost-invariant medium",
        ),
        ({"hydro": {"kind": "vhlle", "options": {"Rg": "1\ne_crit 9"}}}, "one word"),
        ({"cascade": {"kind": "smash", "options": {"General": {"Nevents": 3}}}}, "set by the adapter"),
    ],
)
def test_settings_that_a_program_cannot_follow_are_refused(table, message):
    with pytest.raises(ModelInputError, match=message):
        chain([{"observable": "dN_dy", **PERIPHERAL}], **table).check({})
