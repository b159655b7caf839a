"""Particle files, and the fields that hydro programs write."""

import gzip
import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import osu_surface
from toys import toy_events

from littlebang.runners.adapters.dreena import read_distribution
from littlebang.runners.adapters.smash_initial import hadrons_of
from littlebang.runners.formats import lines, listed
from littlebang.runners.formats.grids import read_music_surface, read_osu_surface, text_rows, trento_header
from littlebang.runners.formats.listed import DEFAULT_COLUMNS, EXTENDED_COLUMNS, WHOLE_COLUMNS
from littlebang.runners.formats.oscar import write_oscar
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.hadrons import stand_ins
from littlebang.runners.hadrons.codes import quantum_numbers
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.lorentz import four_velocity, moving_stress, resting_stress
from littlebang.runners.model import ModelInputError
from littlebang.runners.particles import Particles, joined

QUICK = settings(max_examples=60, deadline=None, derandomize=True)
HEADER = f"#!OSCAR2013 particle_lists {' '.join(DEFAULT_COLUMNS)}\n# Units: fm\n"
PION = "1 2 3 4 0.138 0.5 0.1 0.2 0.3 211 7 1\n"
END = "# event 0 end 0 impact   3.000 scattering_projectile_target yes\n"


def whole(path):
    return joined(list(read_particles(path)))


def saved(tmp_path, content, name="events.oscar"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def binary(batch, version=10):
    dtype = [(name, "<i4" if name in WHOLE_COLUMNS else "<f8") for name in batch.columns.dtype.names]
    blocks = [struct.pack("<4sHHI", b"SMSH", version, len(dtype) > 12, 3), b"3.2"]
    for event, rows in enumerate(np.split(batch.columns.astype(dtype), batch.offsets[1:-1])):
        name = struct.pack("<ii", event, 0)[: 8 if version == 10 else 4]
        blocks += [b"p", name * (version == 10), struct.pack("<I", len(rows)), rows.tobytes()]
        blocks += [b"f", name, struct.pack("<d?", 2.5, False)]
    return b"".join(blocks)


def old_text(particles):
    text = "OSC1997A\nfinal_id_p_x\n  Toy  1.0  (197,79)+(197,79)  eqsp  0.1000E+03  1\n"
    for event in range(particles.events):
        own = particles.of_events(np.array([event]))
        text += f"{event + 1:10d} {len(own.pdg):10d}    3.500    0.000\n"
        for row, (code, (e, *p), (t, *x)) in enumerate(zip(own.pdg, own.momentum, own.position, strict=True)):
            text += (
                f"{row + 1:10d} {code:10d}  "
                + "  ".join(f"{v:.14E}".replace("E", "D") for v in (*p, e, 0.1, *x, t))
                + "\n"
            )
    return text


@st.composite
def events(draw):
    sizes = draw(st.lists(st.integers(0, 6), min_size=1, max_size=6))
    numbers = st.lists(st.floats(-1e150, 1e150), min_size=8 * sum(sizes), max_size=8 * sum(sizes))
    vectors = np.reshape(draw(numbers), (2, -1, 4))
    codes = [draw(st.sampled_from([211, -2212, 22, 9000221, 1000010020])) for _ in range(sum(sizes))]
    return Particles(
        offsets=np.cumsum([0, *sizes]),
        pdg=np.array(codes, np.int32),
        position=vectors[0],
        momentum=vectors[1],
    )


def assert_same(found, wanted):
    assert (found.offsets.tolist(), found.pdg.tolist()) == (wanted.offsets.tolist(), wanted.pdg.tolist())
    for name in ("position", "momentum"):
        np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), rtol=6e-15, atol=1e-320)


@QUICK
@given(events(), st.booleans(), st.sampled_from([9, 10]))
def test_all_formats_give_back_what_was_written(tmp_path_factory, particles, extended, version):
    folder = tmp_path_factory.mktemp("files")
    assert write_oscar(folder / "first", [particles], extended=extended) == particles.events
    (batch,) = read_particles(folder / "first")
    assert_same(batch, particles)
    assert batch.columns.dtype.names == (EXTENDED_COLUMNS if extended else DEFAULT_COLUMNS)
    write_oscar(folder / "second", read_particles(saved(folder, binary(batch, version))), extended=extended)
    np.testing.assert_allclose(
        next(read_particles(folder / "second")).columns.view(float), batch.columns.view(float), 1e-14, 1e-320
    )
    assert_same(whole(saved(folder, old_text(particles))), particles)


@QUICK
@given(
    st.lists(
        st.tuples(st.integers(10**14, 10**15 - 1), st.integers(-8, 8), st.sampled_from("efg")),
        max_size=20,
    )
)
def test_numbers_of_up_to_15_digits_are_rounded_as_python_does(numbers):
    texts = [format(float(f"{m}e{e - 14}"), f".{6 if kind == 'f' else 14}{kind}") for m, e, kind in numbers]
    runs = lines.Lines(io.BytesIO("".join(f"{text}\n" for text in texts).encode()), ["x"], 1)
    assert np.frombuffer(b"".join(runs)).tolist() == list(map(float, texts))


@pytest.mark.parametrize("kind", ["text", "binary", "old", "zipped"])
def test_a_file_cut_anywhere_within_an_event_is_refused(tmp_path, kind):
    write_oscar(tmp_path / "own", [particles := toy_events(np.random.default_rng(1), [2, 1], {})])
    text = (tmp_path / "own").read_bytes()
    content = {
        "text": text,
        "binary": binary(next(read_particles(tmp_path / "own"))),
        "old": old_text(particles).encode(),
        "zipped": gzip.compress(text),
    }[kind]
    accepted = set()
    for size in range(len(content)):
        try:
            found = whole(path := saved(tmp_path, content[:size], "cut.gz" if kind == "zipped" else "cut"))
            assert_same(found, particles.of_events(np.arange(found.events)))
            accepted.add(content[:size].rstrip())
        except ModelInputError as error:
            assert str(error).startswith(str(path))
    assert len(accepted) == {"text": 2, "binary": 1, "old": 1, "zipped": 0}[kind]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("# event 0 out 2\n" + PION + END, "line 5: line 3 announces 2 particles, but 1 follow"),
        ("# event 0 out 1\n" + PION.replace("0.2", "0,2") + END, "line 4: py is '0,2'"),
        ("# event 0 out 1\n" + PION.replace("0.5", "nan") + END, "line 4: p0 is 'nan'"),
        ("# event 0 out 1\n" + PION.replace("0.5", "1e999") + END, "line 4: p0 is '1e999'"),
        ("# event 0 out 1\n" + PION.replace("211", "21.5") + END, "line 4: pdg .* not a whole number"),
        ("# event 0 out 1\n\n" + PION[2:] + END, "line 5: there are 11 values"),
        ("# event 0 out 1\n" + PION[:-1] + " 3\n" + END, "line 4: there are 13 values"),
        ("# event 0 out 1\n" + PION + "\0" * 50 + "\n" + END, "line 5: t is"),
        (
            "# event 0 out 1\n" + PION + "# event 1 out 0\n",
            "line 5: the event that began on line 3 has no end",
        ),
        (PION, "line 3: a particle stands outside"),
        ("# interaction in 2 out 2\n", "history of collisions"),
        ("x" * 200_000, "longer than the limit"),
        ("", "holds no event"),
    ],
    ids=range(13),
)
def test_a_fault_is_named_with_its_line(tmp_path, body, message):
    with pytest.raises(ModelInputError, match=message):
        whole(saved(tmp_path, HEADER + body))


def test_a_fault_in_a_binary_file_is_named_with_its_offset(tmp_path):
    (batch,) = read_particles(saved(tmp_path, HEADER + "# event 0 out 2\n" + 2 * PION + END))
    good = binary(batch)
    for at, new, message in [
        (4, b"\x0b", "byte 0: the format is version 11"),
        (15, b"x", "byte 15: b'x' starts no block"),
        (24, b"\xff\xff\xff\x7f", "byte 15: .* the limit is 5,000,000"),
        (112 + 48, struct.pack("<d", np.nan), "byte 112: .* not finite"),
    ]:
        with pytest.raises(ModelInputError, match=message):
            whole(saved(tmp_path, good[:at] + new + good[at + len(new) :]))


def test_an_events_last_list_counts_however_the_text_is_saved(tmp_path):
    text = (
        HEADER + "# event 0 in 1\n" + PION + "# event 0 out 2\n" + 2 * PION + END + END.replace("0", "1", 1)
    )
    for content in (text, "\ufeff" + text.replace("\n", " \r\n\r\n"), text.replace(" ", "\t").rstrip()):
        (batch,) = read_particles(saved(tmp_path, content))
        assert (batch.offsets.tolist(), batch.impact.tolist()) == ([0, 2], [3])


def test_events_span_chunks_and_batches(tmp_path, monkeypatch):
    particles = toy_events(np.random.default_rng(2), [40, 0, 300, 1, 0, 17], {})
    write_oscar(tmp_path / "own", [particles])
    files = [
        tmp_path / "own",
        saved(tmp_path, binary(next(read_particles(tmp_path / "own"))), "b"),
        saved(tmp_path, old_text(particles)),
    ]
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 333)
    monkeypatch.setattr(listed, "BATCH_BYTES", 1000)
    for path in files:
        assert len(list(read_particles(path))) == 3
        assert_same(whole(path), particles)


def test_every_oscar_sample_reads_as_numpy_reads_it(reference, tmp_path):
    paths = sorted(reference.glob("hybrid/*/*.oscar"))
    assert len(paths) == 5
    for path in paths:
        (batch,) = read_particles(path)
        assert np.array_equal(batch.columns.view(float), np.loadtxt(path).ravel())
        assert np.array_equal(quantum_numbers(batch.pdg)[0], batch.columns["charge"])
        write_oscar(tmp_path / "copy", [batch], extended=len(batch.columns.dtype) > 12)
        assert np.array_equal(next(read_particles(tmp_path / "copy")).columns, batch.columns)


@pytest.mark.parametrize(
    ("text", "other", "sizes", "impact"),
    [
        ("particle_lists_CuCu_7.7.oscar", "particles_oscar2013_CuCu_7.7.bin", [319, 358], 3),
        (
            "afterburner_particle_lists_extended_event0.oscar",
            "afterburner_particles_oscar2013_extended_event0.bin",
            [1378],
            -1,
        ),
    ],
)
def test_text_and_binary_copies_of_smash_events_agree(reference, text, other, sizes, impact):
    (first,), (second,) = (read_particles(reference / "hybrid/smash" / name) for name in (text, other))
    for batch in (first, second):
        assert (np.diff(batch.offsets).tolist(), set(batch.impact), batch.missed.any()) == (
            sizes,
            {impact},
            False,
        )
    for name in first.columns.dtype.names:  # The text has six digits.
        np.testing.assert_allclose(
            first.columns[name], second.columns[name], 0 if name in WHOLE_COLUMNS else 5e-6
        )


def test_smashs_list_becomes_what_smash_itself_writes_for_vhlle(reference):
    (batch,) = read_particles(reference / "hybrid/smash/SMASH_IC_AuAu_7.7.oscar")
    event = hadrons_of(batch.columns, 3.2908, 394)
    np.testing.assert_allclose(
        event["hadrons"], text_rows(reference / "hybrid/smash/SMASH_IC_AuAu_7.7.dat"), 2e-5, 1e-7
    )
    assert event["hadrons"][:, 10].sum() + len(event["spectators"]) == 394


def test_surfaces_and_grids_of_other_programs(reference):
    folder = reference / "soft/formats"
    osu = read_osu_surface(folder / "osu_hydro_surface.dat", 0.148)
    wanted = osu_surface(np.fromfile(folder / "osu_hydro_surface.dat").reshape(-1, 16))
    for name in ("position", "normal", "velocity", "bulk"):
        np.testing.assert_allclose(getattr(osu, name), getattr(wanted, name), 1e-12)
    # The program's stress is not quite orthogonal to its flow, and the two readers use other parts of it.
    assert np.linalg.norm(osu.shear - wanted.shear) < 0.02 * np.linalg.norm(wanted.shear)

    music, raw = (
        read_music_surface(folder / "music_surface.dat", 0.148),
        np.fromfile(folder / "music_surface.dat", "f4").reshape(-1, 34),
    )
    np.testing.assert_allclose(
        music.volumes(), raw[:, 0] * np.sum(raw[:, 4:8] * raw[:, 8:12], axis=1), atol=1e-6
    )
    stress = moving_stress(music.shear, music.velocity)[:, *np.triu_indices(4)]
    assert np.linalg.norm(stress - 0.19733 * raw[:, 18:28]) < 0.01 * np.linalg.norm(stress)

    for number, printed in enumerate(np.loadtxt(folder / "trento_stdout.txt")):
        path = folder / f"trento_text/{number}.dat"
        np.testing.assert_allclose(list(trento_header(path).values()), printed[1:], 1e-8)
        assert text_rows(path, 100).sum() * 0.04 == pytest.approx(printed[3])
    elements = text_rows(reference / "hybrid/vhlle/freezeout_every110th.dat", 27)
    np.testing.assert_allclose(four_velocity(elements[:, 9:12]), elements[:, 8:12], 1e-9)


def test_dreenas_distributions_give_its_published_means(reference):
    for folder, table in (
        ("benchmark", "raa_v2.csv"),
        ("authors_results", "raa_v2_Charm_PbPb5020_30-40_xB0.6.csv"),
    ):
        pt, moments = read_distribution(next((reference / "hybrid/dreena" / folder).glob("Charm*_dist.dat")))
        found = np.column_stack([pt, moments[0], moments[1] / moments[0]]).real
        wanted = np.loadtxt(
            reference / "hybrid/dreena" / folder / table,
            delimiter=",",
            skiprows=1,
            usecols=(-3, -2, -1),
            max_rows=len(found),
        )
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


@QUICK
@given(st.integers(0, 2**32))
def test_a_moving_stress_is_traceless_and_orthogonal_to_the_flow(seed):
    rng = np.random.default_rng(seed)
    velocity, shear, metric = rng.normal(size=(5, 3)), rng.normal(size=(5, 6)), np.array([1, -1, -1, -1])
    shear[:, 5] = -shear[:, 0] - shear[:, 3]
    stress = moving_stress(shear, velocity)
    np.testing.assert_allclose(
        np.einsum("nij,nj->ni", stress, metric * four_velocity(velocity)), 0, atol=1e-10
    )
    np.testing.assert_allclose(np.einsum("nii,i->n", stress, metric), 0, atol=1e-10)
    np.testing.assert_allclose(
        resting_stress(stress[:, 1:, 1:][:, *np.triu_indices(3)], velocity), shear, atol=1e-10
    )


def test_the_digits_of_a_code_give_its_charges():
    species = hadron_list().species
    assert np.array_equal(quantum_numbers(species.pdg), [species.charge, species.baryon, species.strangeness])
    assert quantum_numbers(np.array([411, -521, 11, 22, 130, 1010010030])).T.tolist() == [
        [1, 0, 0], [-1, 0, 0], [-1, 0, 0], [0, 0, 0], [0, 0, 0], [1, 3, -1],
    ]  # fmt: skip


def test_stand_ins_keep_the_charges_and_the_momentum(reference):
    (batch,) = read_particles(reference / "hybrid/sampler/particle_lists_event0.oscar")
    found = stand_ins.among(batch, stand_ins.built_in())
    assert 0 < np.mean(found.pdg != batch.pdg) < 0.05
    assert np.isin(found.pdg, hadron_list().species.pdg).all()
    assert np.array_equal(quantum_numbers(found.pdg), quantum_numbers(batch.pdg))
    assert np.array_equal(found.momentum, batch.momentum)
