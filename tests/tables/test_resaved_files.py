"""Labels, intervals, metrics and the configuration, as people type them and spreadsheets save them."""

import zipfile
from datetime import UTC

import numpy as np
import pandas as pd
import pytest

from aadhpc import open_source, read_jobs
from aadhpc.core.config import load_config
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.diagnosis.intervals import read_intervals
from aadhpc.ensemble.table import read_to_learn
from aadhpc.testbed.samples import T0, make_job
from aadhpc.training.labels import Label, read_labels

LABELS = "job_id,label,group\n1,normal,café\n2,normal,café\n3,abuse,john\n4,normal,café\n"
INTERVALS = f"node,start,end,label\nn1,{T0},{T0 + 9},leak\nn2,{T0},{T0 + 9},leak\nn3,{T0},{T0 + 9},leak\n"
METRICS = f"timestamp,node,fan,power\n{T0},n1,6100,-1.5\n{T0 + 1},n1,6200,2.5\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file").write_text(text)
        return tmp_path / "file"

    return save


def values(path):
    streams = open_source(path, "UTC").read(make_job(), "n1", [Metric("fan"), Metric("power")], 0, 2 * T0)
    return [one.values.tolist() for one in streams]


@pytest.mark.parametrize(
    "text",
    [
        LABELS.replace("normal", "Normal.", 1),
        LABELS.replace("abuse", "\N{FULLWIDTH LATIN SMALL LETTER A}buse"),
        LABELS.replace("café", "CAFE\N{COMBINING ACUTE ACCENT}", 1),
        f"```csv\n{LABELS}```\n",
        f"{LABELS}# checked, twice\nTotal,,4\n",
    ],
)
def test_labels(saved, text):
    normal = Label("normal", "café")
    assert read_labels(saved(text)) == {"1": normal, "2": normal, "3": Label("abuse", "john"), "4": normal}


def test_a_mistyped_label_does_not_make_a_classifier_silently(saved, caplog):
    read_labels(saved(LABELS.replace("normal", "nromal", 1)))
    assert "'nromal' besides normal and abuse" in caplog.text


@pytest.mark.parametrize("text", [INTERVALS.replace("leak", "Leak.", 1), f"```\n{INTERVALS}Total,1,2,\n```"])
def test_intervals(saved, text):
    assert [(one.node, one.label) for one in read_intervals(saved(text), UTC)] == [(f"n{n}", "leak") for n in "123"]


@pytest.mark.parametrize(("first", "last"), [("01/12/2026", "20/12/2026"), ("12/1/2026", "12/20/2026")])
def test_one_date_that_can_be_read_in_only_one_way_settles_the_others(saved, first, last):
    (one,) = read_intervals(saved(f"node,start,end,label\nn1,{first} 12:00,{last} 12:00,leak\n"), UTC)
    assert (one.start, one.end) == (T0 - 19 * 86_400, T0)
    source = open_source(saved(f"time,node,fan\n{first} 12:00,n1,1\n{last} 12:00,n1,2\n"), "UTC")
    (stream,) = source.read(make_job(), "n1", [Metric("fan")], 0, 2 * T0)
    assert stream.times.tolist() == [one.start, one.end]


@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{METRICS}Total,,12300,1\n```\n",
        METRICS.replace(",", "\t").replace(".", ","),
        METRICS.replace(",", ";").replace(".", ",").replace(f"{T0};", f"{T0},0;"),
        METRICS.replace("-", "\N{MINUS SIGN}"),
        METRICS.replace("n1", " n1 ", 1),
        METRICS.replace(",6", ",6\N{NO-BREAK SPACE}"),
    ],
)
def test_metrics(saved, text):
    assert values(saved(text)) == [[6100, 6200], [-1.5, 2.5]]


@pytest.mark.parametrize(("decimal", "thousands"), [",.", ".,"])
def test_a_thousands_separator_is_not_taken_for_a_decimal_mark(saved, decimal, thousands):
    text = METRICS.replace(",", ";").replace(".", decimal).replace(";6", f";6{thousands}")
    with pytest.raises(InputError, match=f"'fan'.* '6[{thousands}]100' may mark thousands or decimals"):
        values(saved(text))


@pytest.mark.parametrize("fans", [("6,100", "7"), ("6.100", "12,5"), ("6.100", "1.200.000")])
def test_nor_is_it_without_semicolons(saved, fans):
    with pytest.raises(InputError, match=f"'{fans[0]}' may mark thousands or decimals"):
        values(saved(f"timestamp\tnode\tfan\n{T0}\tn1\t{fans[0]}\n{T0 + 1}\tn1\t{fans[1]}\n"))


def test_numbers_with_both_marks_can_be_read_in_only_one_way(saved):
    assert values(saved(f"timestamp;node;fan;power\n{T0};n1;6.100,5;1,200.5\n")) == [[6100.5], [1200.5]]


@pytest.mark.parametrize("blank", ["", "NA", "#N/A", "null", "<NA>", "None", "-", "?"])
def test_every_reader_takes_the_same_words_for_no_value(saved, blank):
    assert values(saved(METRICS.replace("6200", blank))) == [[6100], [-1.5, 2.5]]
    (job,) = read_jobs(saved(f"job_id,start,cpus,nodes\n7,{blank},{blank},{blank}\n"))
    assert (job.start, job.cpus, job.nodes) == (None, None, ())
    columns, _ = read_to_learn(saved(f"kind,size\na,1\nb,{blank}\n"), "kind")
    assert np.isnan(columns["size"]).tolist() == [False, True]


def test_parquet_in_a_zip(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        row = {"job_id": 7, "label": "abuse", "timestamp": T0, "node": "n1", "fan": 6100}
        archive.writestr("all.parquet", pd.DataFrame([row]).to_parquet())
        archive.writestr("README", "about")
    assert (read_labels(path), [job.job_id for job in read_jobs(path)]) == ({"7": Label("abuse")}, ["7"])
    (stream,) = open_source(path).read(make_job(job_id="7"), "n1", [Metric("fan")], 0, 2 * T0)
    assert stream.values.tolist() == [6100]


def test_a_node_that_is_spelt_in_two_ways_is_pointed_out(saved, caplog):
    assert values(saved(METRICS.replace("n1", "N1", 1))) == [[6200], [2.5]]
    assert "both 'N1' and 'n1'" in caplog.text


def test_three_decimals_alone_are_decimals(saved):
    assert values(saved(f"timestamp;node;fan\n{T0};n1;6,100\n")) == [[6.1]]


def test_a_name_with_leading_zeros_is_no_octal_number(saved):
    config = load_config(saved("exempt: {accounts: [0017, 17]}\nsource: {tags: {rack: 010}}"))
    assert (config.exempt.accounts, config.source.tags) == (("0017", 17), {"rack": "010"})


def test_a_configuration_copied_from_a_web_page(saved):
    text = "slurm:\n  cluster: lab\n".replace(" ", "\N{NO-BREAK SPACE}")
    assert load_config(saved(text)).slurm.cluster == "lab"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sweep: {look_back_hours: 1:30}", "sweep.look_back_hours: expected `float`"),
        ("slurm:\n\tcluster: lab", "line 2.* a tab; use spaces"),
        ("```yaml\ntimezone: UTC\n```", "line 1.* remove the ``` lines"),
    ],
)
def test_a_configuration_that_yaml_would_misread(saved, text, message):
    with pytest.raises(InputError, match=message):
        load_config(saved(text))
