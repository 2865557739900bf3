"""Shapes whose persistence, embedding or distances are known."""

import itertools

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from aadhpc.usage.profiles.grading import desirability_of, generalised, grade_of, harrington
from aadhpc.usage.profiles.topology import (
    SCALES,
    Embedding,
    betti_curves,
    choose_embedding,
    cloud_curves,
    distances,
    embed,
    l1,
    l_statistics,
    persistence,
    wasserstein,
)


def circle(points, radius=1.0, centre=(0, 0)):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + centre


def betti_at(points, scale, top=1):
    return betti_curves(persistence(np.array(points, float), top), np.array([scale]))[:, 0].tolist()


def sine(period, count=200, noise=0.0):
    return (np.sin(2 * np.pi * np.arange(count) / period) + np.random.default_rng(0).normal(0, noise, count))[:, None]


def test_a_circle_has_one_loop_from_its_side_to_the_side_of_its_triangle():
    components, loops = persistence(circle(30, radius=2))
    side = 4 * np.sin(np.pi / 30)
    np.testing.assert_allclose(loops, [[side, 2 * np.sqrt(3)]], rtol=1e-6)
    np.testing.assert_allclose(components[:, 1], [side] * 29 + [np.inf], rtol=1e-6)


def test_a_square_is_four_points_then_a_loop_then_a_disc():
    square = [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert [betti_at(square, scale) for scale in (0.99, 1, 1.41, 1.42)] == [[4, 0], [1, 1], [1, 1], [1, 0]]


def test_betti_numbers_of_known_shapes():
    assert betti_at([*circle(20), *circle(20, centre=(5, 0))], 0.5) == [2, 2]
    assert betti_at([*circle(20), *circle(20, centre=(2, 0))], 0.5) == [1, 2]
    assert betti_at([(x, 2 * x) for x in range(20)], 3) == [1, 0]
    assert betti_at([(3, 3)] * 10, 0) == [1, 0]
    octahedron = np.vstack([np.eye(3), -np.eye(3)])
    assert betti_at(octahedron, 1.5, top=2) == [1, 0, 1]
    torus = [(*one, *other) for one, other in itertools.product(circle(8), repeat=2)]
    assert betti_at(torus, 1.2, top=2) == [1, 2, 1]


def test_a_point_holds_whole_earlier_rows():
    rows = np.array([[at, 10 * at] for at in range(6)])
    np.testing.assert_allclose(embed(rows, Embedding(2, 3)) * np.sqrt(3), [[4, 40, 2, 20, 0, 0], [5, 50, 3, 30, 1, 10]])


def test_the_l_statistic_unfolds_a_sine_into_a_loop():
    wave = sine(12.3, noise=0.05)
    by_delay = l_statistics(wave, [Embedding(delay, 2) for delay in range(1, 7)])
    assert by_delay.argmin() + 1 in (2, 3, 4)  # about a quarter of the period
    assert by_delay.argmax() + 1 == 6  # half of it folds the circle flat
    embedding = choose_embedding(wave)
    assert embedding.dimension > 1
    assert cloud_curves(wave, embedding).mean(axis=0)[:, SCALES.searchsorted(0.7)].tolist() == [1, 1]
    assert cloud_curves(wave, Embedding(1, 1))[:, 1].max() == 0


def test_the_l_statistic_adds_nothing_to_a_state_that_is_already_whole():
    assert choose_embedding(np.hstack([sine(12.4, 203)[3:], sine(12.4)])) == Embedding(1, 1)
    assert choose_embedding(np.ones((60, 3))) == Embedding(1, 1)


def test_the_l_statistic_finds_how_far_back_repeating_jobs_must_be_known():
    jobs = np.tile([0.0, 0, 0, 5], 30)[:, None]
    points = embed(jobs, choose_embedding(jobs))
    assert len(np.unique(points, axis=0)) == 4


def test_distances_between_curves():
    def profile(components, loop):
        return betti_curves([np.array([(0, death) for death in (*components, np.inf)]), np.array(loop).reshape(-1, 2)])

    one, other, loopless = profile([2], [1.01, 2.01]), profile([4, 4], [4.01, 5.01]), profile([2], [])
    np.testing.assert_allclose(l1(one, other), [6, 2])
    np.testing.assert_allclose(wasserstein(one, other), [1, 3])
    assert wasserstein(one, other)[1] == pytest.approx(wasserstein_distance(SCALES, SCALES, one[1], other[1]))
    np.testing.assert_allclose(distances(one, loopless), [0, 1.525, 0, 1])
    assert not distances(loopless, loopless).any()


def test_harrington_and_the_grades_of_the_papers_table_2():
    np.testing.assert_allclose(harrington(np.array([0, 1, -1e9])), [0.3679, 0.6922, 0], atol=1e-4)
    assert generalised(np.array([0.9, 0.1])) == pytest.approx(0.3)
    paper = {0.115: "very bad", 0.824: "very good", 0.339: "bad", 0.085: "very bad", 0.787: "good", 0.5: "acceptable"}
    assert {value: grade_of(value) for value in paper} == paper
    far = np.array([1.0, 10])
    np.testing.assert_allclose(desirability_of(np.array([0 * far, far, [0, 1e6]]), far), [0.95, 0.2, 0])
