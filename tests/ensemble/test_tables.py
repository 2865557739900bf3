"""Reading, cleaning and encoding."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from aadhpc.core.errors import InputError
from aadhpc.ensemble import table
from aadhpc.ensemble.columns import Words, repeat_groups
from aadhpc.ensemble.encoding import Blank, Category, Number, choose_features, encode
from aadhpc.ensemble.pitfalls import find_leaks
from aadhpc.ensemble.scoring import figures
from aadhpc.ensemble.study import read_sides
from aadhpc.ensemble.table import read_to_learn
from tests.ensemble.rig import blobs, flows, write
from tests.support import public_data


def cells_of(path):
    columns, labels = read_to_learn(path, "kind")
    return {
        name: [column.values[code] for code in column.codes] if isinstance(column, Words) else repr(column.tolist())
        for name, column in {**columns, "kind": labels}.items()
    }


def zipped(path, save):
    save(path)
    with zipfile.ZipFile(path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, f"export/{path.name}")
    path.with_suffix(".zip").replace(path)


SAVED_AS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path),
    "excel.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig"),
    "r.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, na_rep="NA"),
    "table.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_csv(index=False).encode())),
    "table.parquet": lambda frame, path: frame.astype({"proto": "category"}).to_parquet(path),
    "zipped.csv": lambda frame, path: zipped(path, frame.to_csv),
    "zipped.parquet": lambda frame, path: zipped(path, frame.to_parquet),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_however_a_table_was_saved(tmp_path, name):
    rows = [row | {"kind": int(row["kind"] == "attack"), "up": row["noise"] > 0} for row in flows(40)]
    rows[3]["size"] = rows[4]["proto"] = rows[5]["kind"] = None
    rows[6]["proto"] = 'a "quoted", two-line\nword'
    SAVED_AS[name](pd.DataFrame(rows), tmp_path / name)
    clean = cells_of(write(tmp_path / "clean.csv", rows))
    assert cells_of(tmp_path / name) == clean
    assert (list(clean), len(clean["kind"]), set(clean["kind"])) == (
        ["size", "proto", "noise", "up", "kind"],
        39,
        {*"01"},
    )


def test_which_columns_are_numbers(tmp_path):
    rows = [{"kind": row % 2, "bytes": row, "doors": [2, 4, "more"][row % 3], "host": f"h{row}"} for row in range(30)]
    for row, text in enumerate(["oops", "?", "inf"]):
        rows[row]["bytes"] = text
    rows[0]["host"] = 7
    columns, _ = read_to_learn(write(tmp_path / "t.csv", rows), "KIND")
    np.testing.assert_array_equal(columns["bytes"][:4], [np.nan, np.nan, np.nan, 3])
    assert (columns["doors"].values, len(columns["host"].values)) == (("2", "4", "more"), 30)


def test_a_table_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_CELLS", 400)
    with pytest.raises(InputError, match="over 100 rows"):
        read_to_learn(write(tmp_path / "t.csv", flows(101)), "kind")


def test_which_features_are_made():
    sizes = np.array([1, 2, np.nan, 4, 5, 6])
    columns = {
        "size": sizes,
        "copy": sizes,
        "constant": np.ones(6),
        "empty": np.full(6, np.nan),
        "proto": Words(("gre", "tcp", "udp"), np.array([0, 1, 1, 2, 2, 2])),
        "name": Words(tuple("abcdef"), np.arange(6)),
    }
    number, *others = features = choose_features(columns, np.arange(6) % 2, 200)
    assert (type(number), others) == (Number, [Blank("size"), Category("proto", "tcp"), Category("proto", "udp")])
    new = {"size": np.array([np.nan, 4, 1e100]), "proto": Words(("sctp", "udp"), np.array([0, 1, 1]))}
    blank, median, huge = encode(features, new).tolist()
    assert (blank, median[1:], huge[0]) == ([median[0], 1, 0, 0], [0, 0, 1], 12)


def test_selection_keeps_the_columns_that_tell_most():
    examples = blobs()
    noise = {f"noise{number}": column for number, column in enumerate(np.random.default_rng(1).random((50, 240)))}
    assert [one.column for one in choose_features(noise | examples.columns, examples.labels, 2)] == ["a", "b"]


def test_a_column_that_gives_the_label_away():
    examples = blobs(400)
    in_order = np.argsort(np.argsort(examples.labels, kind="stable")).astype(float)
    detail = Words(("dos", "fine", "good", "worm"), np.array([1, 0, 2, 3])[np.arange(400) % 4])
    columns = {
        **examples.columns,
        "id": in_order,
        "detail": detail,
        "name": Words(("",) * 400, np.arange(400) * 7 % 400),
    }
    assert set(find_leaks(columns, examples.labels, examples.groups)) == {"id", "detail"}


def test_repeats_and_a_rare_label_are_no_leak():
    columns = {name: column.repeat(10) for name, column in blobs().columns.items()}
    assert find_leaks(columns, blobs().labels.repeat(10), repeat_groups(columns)) == {}
    assert find_leaks({"a": np.zeros(5000)}, (np.arange(5000) < 50).astype(int), np.arange(5000)) == {}


def test_repeated_rows_stay_on_one_side_whatever_their_dropped_columns(tmp_path):
    rows = [row | {"id": number} for number, row in enumerate(flows(100) * 3)]
    sides = read_sides(write(tmp_path / "t.csv", rows), "kind", ["id"], None, 0)
    learnt, tested = (set(side.columns["noise"]) for side in (sides.learning, sides.test))
    assert (len(learnt), len(tested), learnt & tested) == (80, 20, set())


def test_the_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=200)
    shares = (random.dirichlet([1, 1, 1], 200) + 0.3 * np.eye(3)[truth]) / 1.3
    ours = figures(shares, truth, np.arange(200), "abc")
    theirs = metrics.precision_recall_fscore_support(truth, shares.argmax(axis=1), average="macro")[:3]
    assert [ours[name] for name in ("precision", "recall", "f1")] == pytest.approx(theirs, abs=1e-4)
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(truth, shares, multi_class="ovr"), abs=2e-4)


@pytest.mark.full
def test_the_two_leaks_of_unsw_nb15():
    columns, labels = read_to_learn(public_data("unsw-nb15/UNSW_NB15_training-set.zip"), "label")
    assert set(find_leaks(columns, labels.codes, repeat_groups(columns))) == {"id", "attack_cat"}
