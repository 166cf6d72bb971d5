import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from earkit.evaluation.protocols import compare_all


def population(seed, people, ears, spread=1.2):
    random = np.random.default_rng(seed)
    subjects = random.integers(0, people, ears)
    embeddings = random.normal(size=(people, 32))[subjects] + spread * random.normal(size=(ears, 32))
    return (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32), subjects


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(6, 60), st.integers(150, 700))
def test_scores_are_those_of_a_plain_reading(seed, people, ears):
    embeddings, subjects = population(seed, people, ears)
    similarities, pairs = embeddings @ embeddings.T, np.triu_indices(ears, 1)
    same = (subjects[:, None] == subjects)[pairs]
    false_accepts, true_accepts, _ = roc_curve(same, similarities[pairs], drop_intermediate=False)
    ranks = []
    for probe in range(ears):
        order = list(dict.fromkeys(subjects[other] for other in np.argsort(-similarities[probe]) if other != probe))
        ranks += [order.index(subjects[probe]) + 1] if subjects[probe] in order else []
    scores = compare_all(embeddings, subjects).summary()
    assert scores["auc"] == pytest.approx(roc_auc_score(same, similarities[pairs]), abs=1e-4)
    assert scores["eer"] == pytest.approx(np.maximum(false_accepts, 1 - true_accepts).min(), abs=0.006)
    assert scores["tar_at_1%"] == pytest.approx(true_accepts[false_accepts <= 0.01].max(), abs=0.01)
    assert [scores["rank1"], scores["rank5"]] == pytest.approx([np.mean(np.array(ranks) <= k) for k in (1, 5)])
