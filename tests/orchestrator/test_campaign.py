import numpy as np
import pytest

from littlebang.orchestrator import api
from littlebang.orchestrator.campaign import load_campaign


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sed", r"campaign.toml: sed: unknown key. Did you mean 'seed'\?"),
        ("seed = 3", "seed = ", r"campaign.toml: this is not valid TOML.*line 1"),
        ("points", "pionts", r"campaign.toml: design.pionts: unknown key. Did you mean 'points'\?"),
        ("points = 24", "points = true", "design.points: should be"),
        (
            "points = 24",
            'points = 24\nmethod = "sobel"',
            "design.method: 'sobel' is unknown. Did you mean 'sobol'",
        ),
        ("[design]\npoints = 24\nvalidation = 4", "", "campaign.toml: design: is missing"),
        (
            "min = 0, max = 1",
            "min = 1, max = 1",
            "campaign.toml: parameters.x: the range from 1 to 1 is empty",
        ),
        ("min = 0, max = 1", "min = 0, max = inf", "parameters.x.max: should be a finite number"),
        ("min = 0,", 'prior = "normal", min = 0,', "parameters.x: a normal prior needs both mean and sd"),
        ("min = 0,", "sd = 1, min = 0,", "belong to a normal prior"),
        ("x = {", '"../x" = {', "cannot be a name"),
        ("x = {", "draw = {", "parameters.draw: this name is reserved"),
        ("x = {", "xx = {", "campaign.toml: model.function: f uses 'x'.*Did you mean 'xx'"),
        ("function", "fuction", "campaign.toml: model.fuction: unknown key. Did you mean 'function'"),
        ("data.csv", "dat.csv", "dat.csv: no such file. Did you mean 'data.csv'"),
        (
            "[data]",
            '[calibration.a]\ngroups = ["frist"]\n[data]',
            "calibration.a.groups: .*Did you mean 'first'",
        ),
        (
            "[data]",
            "[calibration.a]\nerror_scale = 0\n[data]",
            "calibration.a.error_scale: should be greater",
        ),
    ],
)
def test_a_bad_file_is_refused_before_any_work(study, old, new, message):
    study.edit(old, new)
    with pytest.raises(api.InputError, match=message):
        api.run(study.file)
    assert not study.out.parent.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"{x}"', '"{xx}"', r"campaign.toml: model.width: \{xx\} is not a parameter. Did you mean 'x'"),
        ('"{y}"', "0.1", "campaign.toml: parameters.y: is unused"),
        ("min = 0,", "min = -0.1,", r"campaign.toml: model.width: should be greater.*\n.*at x = -0.1"),
    ],
)
def test_placeholders_and_ranges_are_checked(pieces, old, new, message):
    pieces.edit(old, new)
    with pytest.raises(api.InputError, match=message):
        api.check(pieces.file)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            "observable,value,error\nsum,1,1\nsun,1,1",
            "data.csv, line 3: f gives no observable 'sun'. Did you mean 'sum'",
        ),
        ("observable,value,error\nsum,1,0", "line 2: the error is zero or missing"),
        ("observable,value,stat_err\nsum,1,-1", "line 2, column 'stat_err': an error cannot be negative"),
        ("observable,value\nsum,1", "there is no column 'error'"),
        ("observable,error\nsum,1", "no column is called 'value'"),
        ("observable,value,error\n,1,1", "line 2, column 'observable': the cell is empty"),
        ("observable,value,error,pt_min\nsum,1,1,low", "line 2, column 'pt_min': 'low' is not a number"),
        (
            "name,observable,value,error\na,sum,1,1\na_sd,sum,1,1",
            "line 3: the name 'a_sd' clashes with 'a' on line 2",
        ),
    ],
)
def test_a_bad_data_table_is_refused(study, data, message):
    (study.folder / "data.csv").write_text(data)
    with pytest.raises(api.InputError, match=message):
        api.check(study.file)


def test_a_group_in_other_letter_case_is_not_silently_left_out(study):
    study.edit("second", "First", "data.csv")
    study.add('[calibration.a]\ngroups = "first"')
    with pytest.raises(api.InputError, match="line 3: calibration 'a' would leave this row out"):
        load_campaign(study.file)


def test_rows_get_names_requests_and_errors(study):
    (study.folder / "data.csv").write_text(
        "Observable,name,species,cent_min,cent_max,value,error,stat_err,sys_err,source,note\n"
        "dN_dy,,pi+,0,5,1,,3,4,A,a\n"
        "dN_dy,,pi+,20,30,1,2,3,4,A,b\n"
        "dN_dy,,K+,0,5,1,,3,,B,c\n"
        "v2{2},,pi+,0,5,1,1,,,A,\n"
        "R_out,,,,,1,1,,,A,\n"
        "R_out,,,,,1,1,,,B,\n"
        "R_out,,,,,1,1,,,B,\n"
        "R_out,mine,,,,1,1,,,B,\n"
    )
    campaign = load_campaign(study.file)
    assert campaign.names == [
        *("dN_dy[pi+ cent=0-5]", "dN_dy[pi+ cent=20-30]", "dN_dy[K+ cent=0-5]", "v2{2}"),
        *("R_out[source=A]", "R_out[source=B]", "R_out[source=B #2]", "mine"),
    ]
    assert campaign.measurements.errors[:3].tolist() == [5, 2, 3]
    request = campaign.requests[1]
    assert (request.species, request.cent_max, request.pt_min) == ("pi+", 30, None)
    assert list(campaign.calibrations) == ["all"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4,1\n1,9\n", None),
        ("4 1\n1 9\n", None),
        ("difference,sum\n9,1\n1,4\n", None),
        ("Difference,Sum\n9,1\n1,4\n", None),
        (",sum,difference\ndifference,1,9\nsum,4,1\n", None),
        ("4,7\n7,9\n", "not positive definite.*'difference'"),
        ("4,1\n2,9\n", "not symmetric between 'sum' and 'difference'"),
        ("4,1\n1,9\n0,0\n", "square"),
        ("1,0,0\n0,1,0\n0,0,1\n", "3 columns, but the data table has 2 measured rows"),
    ],
)
def test_covariance_files(study, text, message):
    (study.folder / "cov.csv").write_text(text)
    study.add('covariance = "cov.csv"')
    if message:
        with pytest.raises(api.InputError, match=message):
            load_campaign(study.file)
    else:
        np.testing.assert_array_equal(load_campaign(study.file).measurements.covariance, [[4, 1], [1, 9]])


def test_priors_from_a_table(study):
    study.edit(
        "[parameters]\nx = { min = 0, max = 1 }\ny = { min = -1, max = 1 }", 'parameters = "priors.csv"'
    )
    (study.folder / "priors.csv").write_text("name;min;max;prior;mean;sd\nx;0;1,5\ny;-1;1;normal;0;0,2\n")
    parameters = load_campaign(study.file).parameters
    assert (parameters["x"].max, parameters["x"].prior, parameters["y"].sd) == (1.5, "uniform", 0.2)
    study.edit("x;0;", "x;2;", "priors.csv")
    with pytest.raises(api.InputError, match=r"priors\.csv, line 2: x: the range from 2 to 1\.5 is empty"):
        load_campaign(study.file)
