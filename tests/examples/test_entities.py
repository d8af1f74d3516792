import runpy
from pathlib import Path


def test_the_model_finds_the_entities_that_no_lf_finds_alone():
    f1 = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "entities.py"))["main"]()
    assert f1["label model"] > 0.8 > 0.6 > f1["best LF"]
