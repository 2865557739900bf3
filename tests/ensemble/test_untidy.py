"""Tables that could give wrong figures without a word."""

import numpy as np
import pandas as pd
import pytest

from aadhpc.ensemble.columns import Words
from aadhpc.ensemble.study import read_sides
from aadhpc.ensemble.table import matched_categories, merged_labels, read_to_learn, read_to_score
from aadhpc.learning.quality import wilson
from tests.ensemble.rig import JSON, Inline, flows, write
from tests.support import aad

pytestmark = pytest.mark.usefixtures("inline")

TRAIN = ("--label", "kind", "--methods", "lr", "--bags", 1, "--iterations", 2, *JSON)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Of its columns, only `noise` had a blank."""
    folder, rows = tmp_path_factory.mktemp("untidy"), flows()
    table = write(folder / "t.csv", [row | {"noise": ""} for row in rows[:9]] + rows[9:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aadhpc.ensemble.local.LocalWorkers", lambda *_: Inline())
        assert aad("ensemble", table, *TRAIN, "--out", folder / "model").status == 0
    return folder / "model"


def train(tmp_path, rows, *flags):
    return aad("ensemble", write(tmp_path / "t.csv", rows), *TRAIN, *flags)


def score(tmp_path, model, rows):
    return aad("ensemble", write(tmp_path / "new.csv", rows), "--model", model, "--label", "kind", *JSON)


def test_a_label_too_rare_to_be_tested(tmp_path):
    rows = [row | {"kind": "benign"} for row in flows()] + [row | {"kind": "worm"} for row in flows(2, seed=1)] * 10
    outcome = train(tmp_path, rows, "--target", 0.5)
    assert [outcome.records[-1][name] for name in ("precision", "recall", "f1", "auc")] == [None] * 4
    for words in ("no test row has the label 'worm'", "no validation row has the label 'worm'", "iteration 2"):
        assert words in outcome.err


def test_ids_that_are_words_do_not_hide_repeats(tmp_path, caplog):
    rows = [row | {"id": f"f{max(number, 1)}"} for number, row in enumerate(flows(100) * 3)]
    sides = read_sides(write(tmp_path / "t.csv", rows[1:]), "kind", [], None, 0)
    assert not set(sides.learning.columns["noise"]) & set(sides.test.columns["noise"])
    again = write(tmp_path / "test.csv", [row | {"id": f"new{row['id']}"} for row in rows[10:60]])
    read_sides(write(tmp_path / "t.csv", rows), "kind", [], again, 0)
    assert "50 of the 50 rows" in caplog.text


@pytest.mark.parametrize(("rows", "warned"), [(flows(100) * 3, True), (flows(300), False)])
def test_ids_that_are_numbers_are_named_if_they_hide_repeats(tmp_path, rows, warned):
    outcome = train(tmp_path, [row | {"id": number * 7 % 300} for number, row in enumerate(rows)])
    assert (outcome.status, "repeat another in all but 'id'" in outcome.err) == (0, warned)


def test_few_distinct_rows_give_a_wide_interval(tmp_path):
    ensemble = train(tmp_path, flows(8) * 30).records[-1]
    assert (ensemble["accuracy"], ensemble["accuracy_low"]) == (1, wilson(1, 8)[0])


@pytest.mark.parametrize(
    ("delimiter", "texts", "beside", "numbers", "guessed"),
    [
        ("\t", ["12,5", "1,200", "-3"], "1", [12.5, 1.2, -3], False),
        (",", ["1,200.5", "1,200", "987"], "1", [1200.5, 1200, 987], False),
        (";", ["1.200.000", "1.200", "0,5"], "1", [1_200_000, 1200, 0.5], False),
        (";", ["1.5", "1.200", "1e-3"], "0,5", [1.5, 1.2, 0.001], False),
        (",", ["1.200", "987"], "1", [1.2, 987], False),
        (";", ["1,234", "2,345"], "0,5", [1.234, 2.345], False),
        (",", ["1,200", "987"], "1", [1200, 987], True),
        (";", ["1.200", "987"], "0.5", [1200, 987], True),
        (";", ["1,234", "2,345"], "1", [1.234, 2.345], True),
        ("\t", ["1.234", "2.345"], "0,5", [1234, 2345], True),
    ],
)
def test_decimal_marks(tmp_path, caplog, delimiter, texts, beside, numbers, guessed):
    rows = [{"kind": "a", "size": text, "other": beside} for text in texts]
    columns, _ = read_to_learn(write(tmp_path / "t.csv", rows, delimiter=delimiter), "kind")
    assert (columns["size"].tolist(), "thousands or of decimals" in caplog.text) == (numbers, guessed)


def test_addresses_are_no_numbers(tmp_path):
    rows = [{"kind": "a", "host": f"192.168.100.{last}"} for last in range(100, 130)]
    assert isinstance(read_to_learn(write(tmp_path / "t.csv", rows, delimiter=";"), "kind")[0]["host"], Words)


def test_columns_whose_names_differ_in_punctuation(tmp_path):
    rows = [{"cpu": row["size"], "cpu%": row["noise"], "kind": row["kind"]} for row in flows()]
    train(tmp_path, rows, "--out", tmp_path / "model")
    (scored,) = score(tmp_path, tmp_path / "model", rows).records
    pd.DataFrame(rows).to_parquet(tmp_path / "t.parquet")
    columns = read_to_score(tmp_path / "t.parquet", {"cpu%": True}, None).columns
    assert (scored["n"], columns["cpu%"][0]) == (300, rows[0]["cpu%"])
    score(tmp_path, tmp_path / "model", [{"cpu": 1}]).fails_with(2, "no column 'cpu%'")


@pytest.mark.parametrize(("column", "warned"), [("size", True), ("proto", True), ("noise", False)])
def test_blanks_where_training_had_none(tmp_path, model, column, warned):
    outcome = score(tmp_path, model, [row | {column: ""} for row in flows(50)])
    assert (outcome.status, f"{column!r} is blank in 50 of 50 rows" in outcome.err) == (0, warned)


def test_a_column_of_numbers_that_is_now_text(tmp_path, model):
    rows = [row | {"size": f"{row['size']} kB"} for row in flows(50)]
    score(tmp_path, model, rows).fails_with(2, "'size' held numbers in training", "kB")


def test_row_is_the_place_in_the_input(tmp_path, model):
    (tmp_path / "t.csv").write_text('Export\nsize,proto,noise\n1,tcp,0\n,,\n2,"two\nlines",0\n\n3,udp,0\n')
    assert [one["row"] for one in aad("ensemble", tmp_path / "t.csv", "--model", model, *JSON).records] == [1, 3, 5]


def test_letter_case_in_labels(tmp_path):
    clean = train(tmp_path, flows())
    mixed = train(tmp_path, [row if at % 3 else row | {"kind": row["kind"].title()} for at, row in enumerate(flows())])
    assert (mixed.records, "'Attack' as 'attack'" in mixed.err) == (clean.records, True)
    assert merged_labels(Words(("A", "a"), np.arange(2)), tmp_path).values == ("A", "a")


def test_letter_case_at_scoring(tmp_path, model):
    rows = [row | {"proto": row["proto"].upper(), "kind": row["kind"].upper()} for row in flows(seed=1)]
    upper = score(tmp_path, model, rows)
    assert (upper.records, "'TCP' as 'tcp'" in upper.err) == (score(tmp_path, model, flows(seed=1)).records, True)
    assert "'TCP' as 'tcp'" in train(tmp_path, flows(), "--test", write(tmp_path / "test.csv", rows)).err


def test_a_word_that_fits_two_categories_is_neither(tmp_path):
    columns = {"flag": Words(("SYN", "syn"), np.arange(2))}
    assert matched_categories(columns, {"flag": ("Syn", "syn")}, tmp_path)["flag"].values == ("SYN", "syn")


def test_it_says_which_table_a_saved_model_scores(tmp_path, model):
    test = write(tmp_path / "test.csv", flows(20))
    outcome = aad("ensemble", "absent.csv", "--test", test, "--model", model, *JSON)
    assert (len(outcome.records), f"scoring {test}" in outcome.err, "absent.csv is not read" in outcome.err) == (
        20,
        True,
        True,
    )
