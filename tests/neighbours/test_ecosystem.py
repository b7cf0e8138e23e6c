"""Outcrop inside scikit-learn, and other libraries' detectors inside Outcrop."""

import numpy as np
import pytest
from samples import flagged, gaussian, mixed, scores
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import outcrop
from outcrop.methods import KNN, LOF
from outcrop.methods.base import METHODS
from outcrop.sklearn import OutlierDetector


@pytest.mark.parametrize("method", [None, LOF(), "sparsity"], ids=str)
def test_it_passes_scikit_learns_checks(method):
    check_estimator(OutlierDetector(method, contamination=0.1), on_skip=None)


@pytest.mark.parametrize("method", sorted(METHODS))
def test_every_method_is_an_estimator_that_takes_frames(method):
    table = mixed().to_pandas()

    detector = OutlierDetector(method).fit(table)

    expected = detector.model_.scan(table).rows["is_outlier"].to_numpy()
    assert (detector.predict(table[table.columns[::-1]]) == np.where(expected, -1, 1)).all()


def test_contamination_is_the_share_that_predict_flags():
    detector = OutlierDetector("knn", 0.05).fit(data := gaussian(400))

    assert (detector.predict(data) == -1).sum() == 20
    assert len(detector.model_.scan(data).outliers) == 20


@pytest.mark.parametrize("method", [KNN(), "knn"], ids=["object", "name"])
def test_a_grid_search_tunes_the_methods_own_settings_in_a_pipeline(method):
    data, labels = gaussian(300), np.ones(300)
    data[::25], labels[::25] = 6 + data[::25] / 100, -1  # a tight group, which a small k takes for normal
    pipeline = make_pipeline(StandardScaler(), OutlierDetector(method))

    search = GridSearchCV(pipeline, {"outlierdetector__method__k": [1, 20]}, scoring="roc_auc", cv=3)
    search.fit(data, labels)

    assert search.best_estimator_[-1].method == KNN(k=20)
    assert search.best_score_ == 1


def test_an_unknown_nested_setting_is_named():
    with pytest.raises(ValueError, match="depth"):
        OutlierDetector(KNN()).set_params(method__depth=3)


class LikePyOD(BaseEstimator):
    """Higher is odder, and the fitted rows' scores are kept."""

    def fit(self, rows, labels=None):
        self.centre_ = np.median(rows, axis=0)
        self.decision_scores_ = self.decision_function(rows)
        return self

    def decision_function(self, rows):
        return np.linalg.norm(rows - self.centre_, axis=1)


@pytest.mark.parametrize(
    "detector", [LocalOutlierFactor(), LikePyOD(), make_pipeline(StandardScaler(), LikePyOD())], ids=str
)
def test_a_foreign_detector_gains_mixed_columns_blanks_and_reasons(detector):
    for found in (
        outcrop.scan(mixed(), method=detector),
        outcrop.fit(mixed(seed=1), method=detector).scan(mixed()),
    ):
        assert found.top(1).select("row", "is_outlier", "column").row(0) == (7, True, "weight")
        assert found.top(1)["reason"][0].startswith("weight is 400 (usually ")


def test_plain_numbers_get_the_detectors_own_scores_and_it_is_left_unfitted():
    data, detector = gaussian() * [1, 50], IsolationForest(n_estimators=10)

    found = outcrop.scan(data, method=detector, seed=3)

    expected = IsolationForest(n_estimators=10, random_state=3).fit(data).score_samples(data)
    np.testing.assert_array_equal(scores(found), -expected)
    assert not hasattr(detector, "estimators_")


def test_only_a_chosen_contamination_sets_the_cut():
    assert len(flagged(outcrop.scan(gaussian(400), method=EllipticEnvelope()))) <= 2
    assert len(flagged(outcrop.scan(gaussian(400), method=EllipticEnvelope(contamination=0.05)))) == 20


def test_saving_a_foreign_detector_is_refused(tmp_path):
    with pytest.raises(outcrop.InputError, match=r"LikePyOD.*cannot be saved"):
        outcrop.fit(gaussian(), method=LikePyOD()).save(tmp_path / "model.outcrop")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (DBSCAN(), "gives rows no score"),
        (IsolationForest, "not the class"),
        (LocalOutlierFactor(-1), "n_neighbors"),
    ],
)
def test_what_is_no_detector_is_refused(method, message):
    with pytest.raises(outcrop.InputError, match=message):
        outcrop.scan(gaussian(), method=method)


def test_a_share_flags_nothing_when_all_rows_tie():
    ring = np.resize([[0.0, 0], [0, 1], [1, 0], [1, 1]], (200, 2))
    assert (OutlierDetector(KNN(), contamination=0.05).fit_predict(ring) == 1).all()
