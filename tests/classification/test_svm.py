import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from docembed.classification.calibration import fit_score_factors, split_folds
from docembed.classification.svm import SvmFeatures, fit_svm
from docembed.text.tokenizer import Tokenizer
from docembed.training.state import pad_blocks


@pytest.mark.parametrize("seed", range(3))
def test_solution_matches_liblinear(seed):
    rng = np.random.default_rng(seed)
    sparse = random_array((200, 50), density=0.2, format="csr", dtype=np.float32, rng=rng)
    scales, dense = rng.uniform(0.2, 2, 50), 0.7 * normalize(rng.standard_normal((200, 5)))
    row_scales = 0.7 / np.linalg.norm(sparse.toarray() * scales, axis=1)
    rows = np.hstack([sparse.toarray() * scales * row_scales[:, None], dense])
    is_positive = rows @ rng.standard_normal(55) + 0.2 * rng.standard_normal(200) > 0
    costs = rng.choice([0, 0.5, 3], 200)
    features = SvmFeatures(
        sparse.indptr.astype(np.int64),
        sparse.indices,
        sparse.data,
        np.float32(scales**2),
        np.float32(row_scales),
        pad_blocks(np.float32(dense), 5),
    )
    sparse_weights, dense_weights, intercept = fit_svm(features, is_positive, costs, tolerance=1e-4)
    scores = sparse @ sparse_weights * row_scales + dense @ dense_weights[:5] + intercept
    expected = LinearSVC(tol=1e-8).fit(rows, is_positive, costs).decision_function(rows)
    np.testing.assert_allclose(scores, expected, atol=2e-3)


def test_calibration_recovers_generating_factors():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((2, 20_000, 3))
    class_ids = (0.5 * scores[0] + 3 * scores[1] + rng.gumbel(size=(20_000, 3))).argmax(axis=1)
    assert fit_score_factors(scores, class_ids, np.ones(20_000)) == pytest.approx([0.5, 3], rel=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_copies_together_and_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    words, class_ids = rng.integers(30, size=60), rng.zipf(2, 60)
    folds = split_folds(Tokenizer()([f"w{word}" for word in words]).corpus, class_ids, seed)
    assert np.sum(folds, axis=0).max() == 1
    for held_out in folds:
        assert set(class_ids[~held_out]) == set(class_ids)
        assert not set(words[held_out]) & set(words[~held_out])
