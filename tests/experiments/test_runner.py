import pytest

from experiments import NAMES, continuous_labels
from experiments.__main__ import main
from experiments.harness.checks import Check

SMALL, OTHER = "inverse_covariance_picture", "continuous_labels"


@pytest.fixture
def run(tmp_path):
    return lambda *arguments: main(["--tiny", "--jobs", "1", "--out", str(tmp_path), *arguments])


def failing(error):
    def measure(run):
        raise error

    return measure


def test_list_describes_every_experiment(capsys):
    assert main(["--list"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == list(NAMES)
    assert all(line.endswith(".") for line in lines)


def test_the_files_are_the_same_for_any_number_of_jobs(run, tmp_path):
    files = []
    for jobs in ("1", "2"):
        assert run(OTHER, "--jobs", jobs) == 0
        files.append({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert files[0] == files[1]
    assert len(files[0]) == 5


def test_a_claim_that_differs_is_reported_and_is_no_failure(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        continuous_labels, "judge", lambda results: [Check("|a| < 1", "0", "2", False, "Noise.")]
    )
    assert run(OTHER) == 0
    assert r"| \|a\| < 1 | 0 | 2 | **differs**. Noise. |" in (tmp_path / "README.md").read_text(
        encoding="utf-8"
    )


def test_a_crash_fails_the_run_but_not_the_other_experiments(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(continuous_labels, "measure", failing(KeyError("broken")))
    assert run(OTHER, SMALL) == 1
    assert f"Crashed: {OTHER}." in capsys.readouterr().out
    assert (tmp_path / f"{SMALL}.png").exists()


def test_an_interrupt_keeps_what_has_finished_and_resume_runs_the_rest(run, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(continuous_labels, "measure", failing(KeyboardInterrupt))
        assert run(SMALL, OTHER) == 130
    capsys.readouterr()
    assert run(SMALL, OTHER, "--resume") == 0
    assert f"[1/1] {OTHER}" in capsys.readouterr().out
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert f"## {SMALL}" in page
    assert f"## {OTHER}" in page


def test_without_data_the_real_experiments_skip_with_a_message(run, tmp_path, capsys):
    real = ["weather_tweets", "olympiad_multilabel", "wrench_table", "crowd_table"]
    assert run(*real, "threshold_elbow", "--data", str(tmp_path / "nowhere")) == 0
    output = capsys.readouterr().out
    assert all(f"{name}: skipped" in output for name in real)
    assert "not comparable: On CDR" in output
    assert [path.name for path in tmp_path.glob("*.csv")] == ["threshold_elbow.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["figure_9"], "no experiment called 'figure_9'"),
        (["--jobs", "0"], "--jobs takes"),
        ([], "would be lost"),
    ],
)
def test_bad_options_are_refused_and_another_readme_is_kept(run, tmp_path, capsys, arguments, message):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        run(*arguments)
    assert message in capsys.readouterr().err
    assert (tmp_path / "README.md").read_text() == "mine"
