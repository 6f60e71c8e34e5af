import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

from docembed import Doc2VecClassifier
from docembed.evaluation.class_report import create_class_report

NAMES = ["=1+1", "b\x1b[31m", "c,d"]


@pytest.fixture
def table(cli, texts, labels):
    table = pd.DataFrame({"id": [f"@{row}" for row in range(len(texts))], "text": texts})
    table["topic"] = [NAMES[label % 3] for label in labels]
    table.assign(topic=table.topic.where(table.index % 7 > 0)).to_csv("rows.csv", index=False)
    return table


def test_train_reports_and_predict_matches_estimator(cli, table):
    report = cli("train", "rows.csv", "--label-field", "Topic", "-o", "model").out
    assert "Held-out accuracy: 100.0%" in report
    assert "\x1b" not in report
    estimator = Doc2VecClassifier().fit(table.text, pd.read_csv("rows.csv").topic)
    probabilities = estimator.predict_proba(table.text).max(axis=1)
    cli("predict", "model", "rows.csv", "-o", "labels.parquet")
    for rows in (
        pd.read_parquet("labels.parquet"),
        pd.DataFrame(cli("predict", "model", "rows.csv", "--json").rows),
    ):
        assert list(rows) == ["id", "label", "probability"]
        assert rows[["id", "label"]].to_numpy().tolist() == table[["id", "topic"]].to_numpy().tolist()
        np.testing.assert_allclose(rows.probability, probabilities, atol=1e-4)
    cli("predict", "model", "rows.csv", "-o", "labels.csv")
    printed = cli("predict", "model", "rows.csv").out
    assert printed == Path("labels.csv").read_text("utf-8").replace("\x1b", " ")
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert rows[0]["id"] == "'@0"
    assert {row["label"] for row in rows} == {"'=1+1", "b [31m", "c,d"}


def test_subdirectories_are_labels(cli, texts, labels):
    for row, (text, label) in enumerate(zip(texts[:60], labels, strict=False)):
        Path(f"mail/{label % 2}").mkdir(parents=True, exist_ok=True)
        Path(f"mail/{label % 2}/{row}.txt").write_text(text)
    Path("mail/unsorted.txt").write_text(texts[0])
    result = cli("train", "mail", "--label-field", "folder", "-o", "model", "--json", "--epochs", 3)
    assert "60 of 61 documents are labelled, with 2 classes" in result.err
    assert [row["label"] for row in result.rows[0]["held_out"]["classes"]] == ["0", "1"]
    assert cli("predict", "model", "mail/unsorted.txt", "--json").rows[0]["label"] == str(labels[0] % 2)


def test_single_example_classes_train_without_report(cli):
    Path("rows.csv").write_text("text,label\nwrong invoice,Bill\nit crashes,bill \n")
    result = cli("train", "rows.csv", "--label-field", "label", "-o", "model")
    assert "'Bill' and 'bill" in result.err
    assert "No document could be held out" in result.err


@pytest.mark.parametrize(
    ("labels", "field", "message"),
    [
        ("aa", "topic", "only one class"),
        ("  ", "topic", "No document is labelled"),
        ("ab", "topik", "(topic)"),
        ("ab", "text", "the text field and the id field cannot be labels"),
    ],
)
def test_invalid_labels_write_no_model(cli, labels, field, message):
    Path("rows.csv").write_text("text,topic\n" + "".join(f"some text,{label}\n" for label in labels))
    assert message in cli("train", "rows.csv", "--label-field", field, "-o", "model", status=1).err
    assert not Path("model").exists()


@pytest.mark.usefixtures("table")
def test_predict_rejects_invalid_model_and_output(cli, fitted):
    fitted.save("model")
    original = Path("rows.csv").read_bytes()
    assert "also an input" in cli("predict", "model", "rows.csv", "-o", "rows.csv", status=2).err
    assert ".parquet" in cli("predict", "model", "rows.csv", "-o", "out.xls", status=2).err
    assert "--label-field" in cli("predict", "model", "rows.csv", status=1).err
    assert Path("rows.csv").read_bytes() == original


def test_class_report_matches_sklearn():
    expected, predicted = np.random.default_rng(0).integers(3, size=(2, 99))
    report = create_class_report(list("abcd"), expected, predicted)
    precision, recall, _, counts = precision_recall_fscore_support(expected, predicted, average=None)
    assert report.scores == [*zip("abc", counts, precision, recall, strict=True), ("d", 0, None, None)]
    assert report.accuracy == np.mean(expected == predicted)
    errors = pd.crosstab(expected, predicted).to_numpy() * (1 - np.eye(3))
    label, prediction, count = report.confusions[0]
    assert errors["abc".index(label), "abc".index(prediction)] == count == errors.max()


def test_suspect_labels_are_named_and_info_lists_classes(cli):
    labels = ["1", "1.0", "N/A", "NULL", "NaN", "nan"]
    Path("rows.csv").write_text("text,label\n" + "".join(f"wrong invoice,{label}\n" for label in labels))
    notes = cli("train", "rows.csv", "--label-field", "label", "-o", "model").err
    assert "'1' and '1.0'" in notes
    assert "classes: 'N/A', 'NULL', 'NaN', 'nan'. If they mean unlabelled" in notes
    [description] = cli("info", "model", "--json").rows
    assert (description["kind"], description["classes"]) == ("classifier", labels)
    assert ", ".join(labels) in cli("info", "model").out
    Path("one.txt").write_text("wrong invoice")
    assert "labels for 1 document." in cli("predict", "model", "one.txt", "-o", "labels.csv").err
