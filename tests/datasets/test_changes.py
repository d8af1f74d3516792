import numpy as np
import pytest

from pgmws import datasets, synthetic


@pytest.fixture
def original():
    L, y, *_ = synthetic.independent(5_000, 8, n_classes=3, random_state=0)
    L.flags.writeable = False
    return datasets.Dataset(L, y, (0, 1, 2), tuple("abcdefgh"))


def test_fewer_sources_keeps_whole_columns_under_their_names(original):
    changed = datasets.fewer_sources(original, random_state=0)
    assert len(changed.names) == 4
    assert (original.L[:, [original.names.index(name) for name in changed.names]] == changed.L).all()


def test_stray_votes_change_that_share_of_votes_and_no_abstention(original):
    changed, voted = datasets.stray_votes(original, share=0.1, random_state=0), original.L >= 0
    assert ((changed.L >= 0) == voted).all()
    assert (changed.L != original.L)[voted].mean() == pytest.approx(0.1, abs=0.01)


def test_planted_copies_repeat_one_lf(original):
    changed = datasets.planted_copies(original, random_state=0)
    source, copies = original.L[:, [original.names.index(changed.names[-1][0])]], changed.L[:, 8:]
    assert ((copies == source) | (copies == -1)).all()
    assert (copies >= 0).sum(axis=0) / np.sum(source >= 0) == pytest.approx([0.9] * 3, abs=0.02)
