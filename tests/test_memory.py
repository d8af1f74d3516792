"""A fit and prediction allocates at most twice its input plus output, once the rows outweigh the model."""

from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.scale import FORMS, allocation, dense, in_form, thin
from pgmws import LabelModel
from pgmws.continuous import ContinuousLabelModel
from pgmws.estimators import EBCC, EM, IBCC, FactorGraph, InverseCovariance, MajorityVote, Spectral, Triplets
from pgmws.multilabel import MultilabelModel

pytestmark = pytest.mark.filterwarnings("ignore::pgmws.FitWarning")


@pytest.fixture
def ratio(monkeypatch):
    def allocated_over_needed(kind, L, threads=2, **method):
        monkeypatch.setattr("pgmws._kernels.indicators._shared_ones", np.ones(0))  # as in a new process
        with threadpool_limits(threads):
            allocated, needed = allocation(kind(), L, **method)
        return allocated / needed

    return allocated_over_needed


def test_every_estimator_on_a_few_megabytes(ratio):
    L, _ = dense(100_000, 30)
    subtypes = partial(EBCC, n_init=2, random_state=0)
    for kind in (
        MajorityVote,
        Triplets,
        InverseCovariance,
        EM,
        Spectral,
        FactorGraph,
        IBCC,
        subtypes,
        LabelModel,
    ):
        assert ratio(kind, L) < 2, kind


@pytest.mark.parametrize("shape", [(300_000, 50), (100_000, 300)], ids=str)
def test_dense_votes(ratio, shape):
    L, _ = dense(*shape)
    for kind in MajorityVote, Triplets, InverseCovariance, EM, LabelModel:
        assert ratio(kind, L) < 2, kind


def test_the_pairs_of_many_lfs(ratio):
    assert ratio(LabelModel, dense(100_000, 700)[0]) < 2


def test_a_machine_with_many_cores(ratio):
    assert ratio(LabelModel, dense(300_000, 50)[0], threads=32) < 2


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_votes(ratio, form):
    assert ratio(EM, in_form(form, 400_000, 15)[0]) < 2


@pytest.mark.parametrize("shape", [(1_000_000, 5), (40_000, 700), (60_000, 100, 10)], ids=str)
@pytest.mark.parametrize("kind", [Triplets, LabelModel])
def test_few_lfs_many_lfs_and_many_classes(ratio, kind, shape):
    assert ratio(kind, dense(*shape)[0]) < 2


@pytest.mark.parametrize("kind", [MajorityVote, EM, LabelModel])
def test_a_sparse_crowd(ratio, kind):
    assert ratio(kind, thin(1_000_000, 10_000, 2, 5)[0]) < 2


def test_tags(ratio):
    assert ratio(partial(MultilabelModel, other_tags="against"), dense(150_000, 30, 8)[0]) < 2


def test_continuous_scores_in_one_byte(ratio):
    assert ratio(ContinuousLabelModel, dense(150_000, 30, 5)[0], method="predict") < 2
