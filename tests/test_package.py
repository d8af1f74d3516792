import subprocess
import sys

import pgmws


def test_every_public_name_resolves():
    assert all(getattr(pgmws, name) is not None for name in pgmws.__all__)


def test_a_default_fit_loads_no_heavy_library():
    script = """
import sys, pgmws
assert "numpy" not in sys.modules
L = pgmws.synthetic.cliques(2000, 8, random_state=0).L
pgmws.LabelModel().fit(L).predict_proba(L)
print(*{"cvxpy", "matplotlib", "numba", "torch", "dask", "spacy"} & set(sys.modules))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
