import itertools
import math

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from aadhpc.usage.categories.choice import (
    CLUSTERERS,
    Trial,
    choose,
    connectivity,
    dunn_index,
    mean_ranks,
    nearest_neighbours,
    silhouette_width,
)
from aadhpc.usage.categories.features import PERCENTILES, group_boxes, group_means
from aadhpc.usage.categories.hierarchical import dendrogram_of, divisions, upgma
from aadhpc.usage.categories.prototypes import growth, refine_kmeans
from aadhpc.usage.categories.sample import draw_sample, label_all
from aadhpc.usage.categories.settings import METHODS
from tests.usage.usage_support import clusters_of


def sample_of(points):
    points = np.asarray(points, float)
    return draw_sample(points.reshape(len(points), -1), len(points), 0)


def blobs(centres, size=30, scatter=0.1):
    truth = np.repeat(range(len(centres)), size)
    return np.array(centres)[truth] + np.random.default_rng(0).normal(0, scatter, (len(truth), 2)), truth


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_separate_blobs(method):
    points, truth = blobs([(0, 0), (4, 0), (9, 5)])
    assert clusters_of(CLUSTERERS[method](sample_of(points), [2, 3])[3]) == clusters_of(truth)


def test_pam_finds_the_best_medoids_of_a_small_set():
    sample = sample_of([0, 1, 2, 5, 6, 7, 8, 14, 15, 17])
    best = min(itertools.combinations(range(10), 3), key=lambda rows: sample.distances[list(rows)].min(axis=0).sum())
    expected = sample.distances[list(best)].argmin(axis=0)
    assert clusters_of(CLUSTERERS["pam"](sample, [3, 5])[3]) == clusters_of(expected)


def test_diana_divides_five_objects_as_worked_by_hand():
    # a is the most remote (6.75), and only b is keener on it (7.33 - 2). Then c, d, e is the wider (5), and c leaves.
    distances = squareform([2.0, 6, 10, 9, 5, 9, 8, 4, 5, 3])
    assert [clusters_of(labels) for labels in divisions(distances)] == [
        [[0, 1, 2, 3, 4]],
        [[0, 1], [2, 3, 4]],
        [[0, 1], [2], [3, 4]],
        [[0, 1], [2], [3], [4]],
        [[0], [1], [2], [3], [4]],
    ]


def test_diana_agrees_with_its_definition_computed_slowly():
    distances = squareform(pdist(np.random.default_rng(1).normal(size=(40, 3))))
    clusters = [list(range(40))]
    for labels in itertools.islice(divisions(distances), 12):
        assert clusters_of(labels) == sorted(map(sorted, clusters))
        rest, left = max(clusters, key=lambda rows: distances[np.ix_(rows, rows)].max()), []
        while len(rest) > 1:
            gains = [
                distances[i, rest].sum() / (len(rest) - 1) - (distances[i, left].mean() if left else 0) for i in rest
            ]
            if max(gains) <= 0:
                break
            left.append(rest.pop(np.argmax(gains)))
        clusters.append(left)


def test_sota_divides_the_most_scattered_leaf_and_not_the_fullest():
    points, truth = blobs([(0, 0), (0, 0), (0, 0), (20, 0), (20, 6), (0, 2)], scatter=0.05)
    _, two, three, four = itertools.islice(growth(points, 0), 4)
    assert clusters_of(two) == clusters_of(np.array([0, 0, 0, 1, 1, 0])[truth])
    assert clusters_of(three) == clusters_of(np.array([0, 0, 0, 1, 2, 0])[truth])
    assert clusters_of(four) == clusters_of(np.array([0, 0, 0, 1, 2, 3])[truth])


def test_trees_stop_at_copies_of_one_point():
    sample = sample_of([1, 1, 1, 5, 5])
    assert clusters_of(list(divisions(sample.distances))[-1]) == [[0, 1, 2], [3, 4]]
    assert clusters_of(list(growth(sample.points, 0))[-1]) == [[0, 1, 2], [3, 4]]


def test_upgma_gives_k_clusters_where_merges_tie():
    assert len(clusters_of(upgma(sample_of([0, 1, 10, 11, 20, 21]), [4])[4])) == 4


def test_measures_of_four_points_on_a_line():
    distances = sample_of([0, 1, 4, 6]).distances
    good, bad = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    assert connectivity(nearest_neighbours(distances, 1), good) == 0
    assert connectivity(nearest_neighbours(distances, 1), bad) == 4
    assert connectivity(nearest_neighbours(distances), good) == pytest.approx(4 * (1 / 2 + 1 / 3))
    assert connectivity(nearest_neighbours(distances), bad) == pytest.approx(4 + 2 / 2 + 2 / 3)
    assert dunn_index(distances, good) == 3 / 2
    assert dunn_index(distances, bad) == 1 / 5
    assert silhouette_width(distances, good) == pytest.approx(np.mean([4 / 5, 3 / 4, 1.5 / 3.5, 3.5 / 5.5]))


def test_measures_of_clusters_without_width():
    distances = sample_of([0, 0, 3]).distances
    assert nearest_neighbours(distances).tolist() == [[1, 2], [0, 2], [0, 1]]
    assert dunn_index(distances, np.array([0, 0, 1])) == math.inf
    assert dunn_index(distances, np.array([0, 1, 2])) == silhouette_width(distances, np.array([0, 1, 2])) == 0


def trials(method, silhouettes, edge=0.0):
    return [
        Trial(method, k, 10 * k - edge, 1 / k + edge, silhouette, 0.5, k, None)
        for k, silhouette in enumerate(silhouettes, 2)
    ]


def test_the_choice_is_the_consistent_winner_at_the_end_of_its_plateau():
    tried = trials("kmeans", [0.6] + [0.3] * 6) + trials("upgma", [0.55, 0.45, 0.44, 0.43, 0.42, 0.33, 0.31], edge=1)
    assert mean_ranks(tried) == pytest.approx({"kmeans": 41 / 21, "upgma": 22 / 21})
    assert choose(tried)[:2] == ("upgma", 6)


def test_a_strong_structure_is_not_cut_finer():
    assert choose(trials("pam", [0.9, 0.85, 0.84])).k == 2


@pytest.mark.parametrize(("sizeable", "k"), [((1, 2, 3), 4), ((1, 2, 2), 3), ((1, 1, 1), 2)])
def test_one_outlier_is_no_strong_structure(sizeable, k):
    tried = trials("upgma", [0.9, 0.6, 0.5])
    assert choose([trial._replace(sizeable=count) for trial, count in zip(tried, sizeable, strict=True)]).k == k


def test_a_cluster_of_outliers_is_no_finer_detail():
    assert choose([trial._replace(sizeable=min(trial.k, 4)) for trial in trials("pam", [0.4] * 6)]).k == 4


def test_two_clusters_and_some_outliers_do_not_set_the_plateau():
    assert choose([trial._replace(sizeable=trial.k - 1) for trial in trials("pam", [0.6, 0.5, 0.3, 0.3, 0.1])]).k == 5


def test_jobs_follow_the_nearest_sampled_job_by_the_features_they_have():
    points = np.array([[0, 0], [10, 10], [1, 2], [np.nan, 9], [2, np.nan]])
    assert label_all(points, sample_of(points[:2]), np.array([7, 3])).tolist() == [7, 3, 7, 3, 7]


def test_kmeans_goes_on_with_all_jobs():
    points = np.array([[0], [1], [2], [10], [11], [np.nan]])
    assert refine_kmeans(points, np.array([0, 0, 1, 1, 1, 1])).tolist() == [0, 0, 0, 1, 1, 1]


def test_the_dendrogram_is_the_top_of_upgmas_tree_whatever_the_categories():
    sample = sample_of(np.random.default_rng(0).normal(size=(200, 2)))
    agreeing, arbitrary = upgma(sample, [5])[5], np.arange(200) % 3
    tree, mixed = dendrogram_of(sample, agreeing), dendrogram_of(sample, arbitrary)
    heights = sorted(joint.height for joint in tree.joints)
    assert heights == pytest.approx(linkage(sample.points, "average")[-len(heights) :, 2])
    assert mixed.joints == tree.joints
    assert {len(leaf.parts) for leaf in tree.leaves} == {1}
    parts = [(part.category, part.share * leaf.jobs) for leaf in mixed.leaves for part in leaf.parts]
    assert np.bincount(*zip(*parts, strict=True)) == pytest.approx(np.bincount(arbitrary))


def test_group_statistics_agree_with_numpy():
    random = np.random.default_rng(0)
    values, groups = random.normal(size=(300, 2)), random.choice([0, 1, 3], 300)
    values[::7, 1] = np.nan
    means, boxes = group_means(values, groups, 4), group_boxes(values, groups, 4)
    for group in (0, 1, 3):
        own = values[groups == group]
        assert means[group] == pytest.approx(np.nanmean(own, axis=0))
        assert (boxes[group] == np.nanpercentile(own, PERCENTILES, axis=0, method="inverted_cdf").T).all()
    assert np.isnan(means[2]).all()
    assert np.isnan(boxes[2]).all()
