import pandas as pd
import pytest

from docembed.training import checkpoint, loop


@pytest.fixture
def train_until_interrupt(cli, tmp_path, texts, monkeypatch):
    """Return a function that trains with a checkpoint and raises KeyboardInterrupt at `interrupt_step`."""
    pd.DataFrame({"text": texts}).to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    monkeypatch.setattr(checkpoint, "_WORK_TO_SAVE_RATIO", 0)
    record = loop.History.record

    def run_training(interrupt_step, *options):
        def record_or_interrupt(history, *values):
            if history.steps == interrupt_step:
                raise KeyboardInterrupt
            record(history, *values)

        with monkeypatch.context() as patch:
            patch.setattr(loop.History, "record", record_or_interrupt)
            cli("train", "rows.jsonl", "-o", "resumed", "--checkpoint", "saved", *options, status=130)

    return run_training


@pytest.mark.parametrize("interval_seconds", [0, 60])
@pytest.mark.parametrize("architecture", ["dbow", "dm", "skipgram"])
def test_resumed_run_equals_uninterrupted_run(
    cli, tmp_path, train_until_interrupt, monkeypatch, architecture, interval_seconds
):
    monkeypatch.setattr(checkpoint, "_MAX_INTERVAL_SECONDS", interval_seconds)
    options = "--architecture", architecture, "--epochs", 4, "--vector-size", 20
    steps, record = [], loop.History.record
    monkeypatch.setattr(loop.History, "record", lambda self, *a: steps.append(self.steps) or record(self, *a))
    cli("train", "rows.jsonl", "-o", "uninterrupted", *options)
    steps_per_epoch = len(steps) // 4
    train_until_interrupt(steps_per_epoch + 1, *options, "--threads", 1)
    train_until_interrupt(2 * steps_per_epoch + 1, *options, "--threads", 4)
    steps.clear()
    cli("train", "rows.jsonl", "-o", "resumed", "--checkpoint", "saved", *options)
    assert steps[0] > 0
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "uninterrupted").read_bytes()
    assert not (tmp_path / "saved").exists()


def test_invalid_checkpoint_is_rejected_and_preserved(cli, tmp_path, train_until_interrupt):
    train_until_interrupt(6, "--epochs", 4)
    train, saved = ("train", "rows.jsonl", "-o", "model", "--checkpoint"), (tmp_path / "saved").read_bytes()
    assert "other documents or settings" in cli(*train, "saved", "--epochs", 5, status=1).err
    assert "not a checkpoint" in cli(*train, "rows.jsonl", status=1).err
    for corrupted in (saved[:-9], saved[:40], saved[:30] + b"x" + saved[31:]):
        (tmp_path / "saved").write_bytes(corrupted)
        assert "is damaged" in cli(*train, "saved", "--epochs", 4, status=1).err
        assert (tmp_path / "saved").read_bytes() == corrupted


def test_run_resumes_in_refinement(cli, tmp_path, train_until_interrupt, monkeypatch):
    options = "--epochs", 1, "--refine", 6, "--vector-size", 20
    cli("train", "rows.jsonl", "-o", "uninterrupted", *options)
    train_until_interrupt(7, *options)  # training has only two steps
    steps, record = [], loop.History.record
    monkeypatch.setattr(loop.History, "record", lambda self, *a: steps.append(self.steps) or record(self, *a))
    cli("train", "rows.jsonl", "-o", "resumed", "--checkpoint", "saved", *options)
    assert steps == list(range(6, 12))
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "uninterrupted").read_bytes()
