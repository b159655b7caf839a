"""Hard rows in the chain."""

import numpy as np
import pytest
from chains import chain, keys, simulate
from media import write_spectra

from littlebang.runners.hard.fragmentation import PARTONS
from littlebang.runners.hard.spectra import fitted
from littlebang.runners.hydro import history, stage
from littlebang.runners.model import ModelInputError

LEAD = {"PbPb": {"nuclei": ["Pb", "Pb"], "sqrt_s_nn": 5020}}
AVERAGED = {"systems": LEAD, "initial": {"kind": "trento", "average": 100, "align": "impact-parameter"}}
LUMPY = {
    "systems": LEAD,
    "initial": {"kind": "trento", "width": 0.8},
    "centrality": "entropy",
    "hadrons": 5000,
}
LUMPY |= {"cascade": {"kind": "decays"}, "nonflow": False}


def row(observable="R_AA", species="charged", pt=(10, 20), cent=(30, 40)):
    ranges = dict(zip(("pt_min", "pt_max", "cent_min", "cent_max"), (*pt, *cent), strict=True))
    return {"observable": observable, "species": species, **ranges}


def test_hadrons_on_an_averaged_medium():
    rows = [row(species=name) for name in ("gluon", "charged", "D0", "B+ + B-")]
    rows += [row(pt=(80, 100)), row(cent=(0, 10)), row("v2"), row("v2{SP}"), row("v2", pt=(80, 100))]
    found = simulate(chain(rows, **AVERAGED))
    gluon, light, charm, bottom, harder, central, flow, against_soft, harder_flow = found.values
    assert 0 < gluon < light < bottom < 1 and gluon < charm < bottom
    assert central < light < harder
    assert 0 < harder_flow < flow == against_soft
    assert not found.errors.any() and not found.warnings


def test_the_smooth_glauber_state_serves_too():
    assert 0.1 < simulate(chain([row(species="pi0", cent=(0, 10))])).values[0] < 0.7


def test_hard_rows_keep_the_soft_tasks():
    soft = [{"observable": "dNch_deta", "cent_min": 30, "cent_max": 40}]
    alone, both = (keys(chain(rows, **AVERAGED)) for rows in (soft, [*soft, row("v2{SP}")]))
    other = keys(chain([*soft, row()], **AVERAGED, energy_loss={"magnetic_ratio": 0.4}))
    assert both[:-1] == alone == other[:-1] and both[-1] != other[-1]


def test_event_by_event_one_fluid_feeds_both_sectors(monkeypatch):
    runs, evolve = [], history.evolve
    for module in (history, stage):
        monkeypatch.setattr(module, "evolve", lambda *a, **k: runs.append(1) or evolve(*a, **k))
    soft = [{"observable": "v2{2}", "cent_min": 30, "cent_max": 40}]
    rows = [*soft, row(), row("v2{SP}"), row("v3{SP}"), row("v2")]
    found = simulate(chain(rows, events=16, **LUMPY))
    assert len(runs) == 16
    soft_flow, ratio, flow, triangular, plane = found.values
    assert soft_flow == simulate(chain(soft, events=16, **LUMPY)).values[0]
    assert ratio == pytest.approx(simulate(chain([row()], **AVERAGED)).values[0], rel=0.15)
    assert 0 < triangular < plane < flow < soft_flow
    assert np.all((found.errors > 0) & (found.errors < found.values))


@pytest.mark.parametrize(
    "table", [{"events": 1}, {"events": 5}, {"events": 12, "centrality": "multiplicity"}]
)
def test_kept_surfaces_change_no_hard_row(table):
    rows, table = [row(species="D0", cent=(20, 100)), row("v2{SP}", "D0", cent=(20, 100))], LUMPY | table
    plain, kept = (simulate(chain(rows, **table, keep_surfaces=keep)).values for keep in (False, True))
    assert np.isfinite(plain).all()
    np.testing.assert_allclose(kept, plain, rtol=1e-6)


def test_hard_rows_alone_sample_no_hadrons():
    assert 0.2 < simulate(chain([row(species="charm")], events=4, **LUMPY)).values[0] < 0.8


@pytest.mark.parametrize("end", [120, 450])
def test_a_table_that_ends_serves_up_to_its_limit(tmp_path, end):
    pt, header = np.geomspace(1, end, 60), ",".join(["pT", *PARTONS])
    columns = [pt, *(fitted(parton, 5020)(pt) for parton in PARTONS)]
    np.savetxt(tmp_path / "own.csv", np.transpose(columns), delimiter=",", header=header, comments="")
    limits = {"gluon": end / 4, "D0": end / 5, "charged": end / 16}
    rows = [row(species=name, pt=(0.9 * top, 0.999 * top), cent=(0, 10)) for name, top in limits.items()]
    whole, cut = (
        simulate(chain(rows, tmp_path, **AVERAGED, energy_loss=own)).values
        for own in ({}, {"spectra": "own.csv"})
    )
    np.testing.assert_allclose(cut, whole, rtol=0.01)


def test_own_spectra_count_by_their_content(tmp_path):
    def model(end):
        table = {"spectra": write_spectra(tmp_path, end)}
        return chain([row(species="charm")], tmp_path, **AVERAGED, energy_loss=table)

    assert keys(model(500)) == keys(model(500)) != keys(model(400))
    assert 0.2 < simulate(model(500)).values[0] < 0.8
    with pytest.raises(ModelInputError, match=r"line 2: .* gives charm from 5 to 7.5 GeV"):
        model(30).check({})
    with pytest.raises(ModelInputError, match=r"spectra.csv: has no column 'upbar'"):
        chain([row()], tmp_path, **AVERAGED, energy_loss={"spectra": write_spectra(tmp_path)}).check({})


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(pt=(2, 4)), "spans 2 to 4 GeV, but .* gives charged from 5 to 502"),
        (row(species="D0", pt=(500, 2000)), "gives D from 5 to 1606"),
        (row(species="Lambda"), "species of a hard probe is 'Lambda'"),
        (row(species="d"), "species of a hard probe is 'd'"),
        (row("v2{4}"), "too few hadrons above 8 GeV for v2"),
        (row() | {"y_min": 3, "y_max": 4}, "at midrapidity, but y is from 3 to 4"),
        (row(pt=(10, None)), "needs pt_min and pt_max"),
    ],
)
def test_a_row_outside_the_tables_is_refused(bad, message):
    with pytest.raises(ModelInputError, match=f"data.csv, line 2: .*{message}"):
        chain([bad], **AVERAGED).check({})
