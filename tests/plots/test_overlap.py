import io

import pandas as pd
import pytest
from matplotlib.figure import Figure

from pgmws import plots


@pytest.mark.parametrize(("plot", "share"), [(plots.overlaps, 0.5), (plots.conflicts, 0.25)])
def test_the_cells_are_the_shares_and_names_stay_text(plot, share):
    ax = plot(pd.DataFrame({r"$\bad{$": [1, 1, 0, -1], "b": [1, 0, -1, -1]}), Figure().subplots())
    assert ax.images[0].get_array()[0, 1] == share
    assert ax.images[0].get_clim() == (0, share)
    ax.figure.savefig(io.BytesIO())
