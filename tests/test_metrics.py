import numpy as np
import pytest

from earkit.evaluation.metrics import Counts, Outcome, summarise


@pytest.mark.parametrize(
    ("counts", "percentages"),
    [
        ((4719, 75, 4327), (98.44, 52.17, 51.74, 68.19)),
        ((8020, 3113, 1101), (72.04, 87.93, 65.56, 79.19)),
        ((8998, 41, 122), (99.55, 98.66, 98.22, 99.10)),
        ((71, 1, 128), (98.61, 35.68, 35.50, 52.40)),
        ((186, 174, 12), (51.67, 93.94, 50.00, 66.67)),
        ((197, 1, 3), (99.49, 98.50, 98.01, 98.99)),
        ((1625, 2, 173), (99.88, 90.38, 90.28, 94.89)),
        ((1800, 287, 0), (86.25, 100.00, 86.25, 92.62)),
        ((1800, 0, 0), (100.00, 100.00, 100.00, 100.00)),
    ],
)
def test_the_rows_of_the_papers_table_5(counts, percentages):
    row = Counts(*counts)
    assert [100 * x for x in (row.precision, row.recall, row.accuracy, row.f1)] == pytest.approx(percentages, abs=0.011)


def outcome(truth, boxes=(), scores=()):
    return Outcome(np.reshape(truth, (-1, 4)), np.reshape(boxes, (-1, 4)), np.array(scores))


def test_an_ear_is_matched_once_by_the_best_box():
    scores = summarise(
        [
            outcome([[0, 0, 10, 10]], [[0, 0, 10, 10], [0, 0, 10, 6]], [0.5, 0.9]),
            outcome([[0, 0, 10, 10]], [[0, 0, 10, 4]], [0.4]),
            outcome([]),
        ]
    )
    assert [scores[key] for key in ("tp", "fp", "fn", "tn")] == [1, 2, 1, 1]
    assert scores["mean_iou"] == pytest.approx(0.6)
    assert scores["accuracy"] == pytest.approx(0.4)
    assert (scores["ap50"], scores["ap75"]) == pytest.approx((51 / 101, 25.5 / 101))


def test_ratios_of_nothing_are_undefined():
    scores = summarise([outcome([])])
    assert [scores[key] for key in ("precision", "recall", "f1", "mean_iou", "ap50")] == [None] * 5


def test_the_memory_order_of_boxes_does_not_matter():
    boxes = np.array([[0.0, 0, 10, 10], [20, 30, 40, 50]])
    assert summarise([Outcome(np.asfortranarray(boxes), boxes, np.ones(2))])["tp"] == 2
