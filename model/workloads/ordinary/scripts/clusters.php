<?php
// Clustering by k-means, until it is killed.
mt_srand((int) getenv('AAD_SEED'));
$points = array_map(fn() => [mt_rand() / 2e9, mt_rand() / 2e9], range(1, 20000));
$centres = array_slice($points, 0, 30);
while (true) {
    foreach ($points as [$x, $y]) {
        [$nearest, $least] = [0, INF];
        foreach ($centres as $index => [$cx, $cy]) {
            $square = ($x - $cx) * ($x - $cx) + ($y - $cy) * ($y - $cy);
            if ($square < $least) [$nearest, $least] = [$index, $square];
        }
        $centres[$nearest][0] += ($x - $centres[$nearest][0]) / 100;
        $centres[$nearest][1] += ($y - $centres[$nearest][1]) / 100;
    }
}
