// Short loops round numerical libraries.
#include <fftw3.h>
#include <gemmlowp/public/gemmlowp.h>
#include <gsl/gsl_sf_bessel.h>

#include <Eigen/Dense>
#include <Eigen/Sparse>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dijkstra_shortest_paths.hpp>

#include "table.h"

static void fft() {
    const int n = 64;
    fftw_complex *field = fftw_alloc_complex(n * n * n), *spectrum = fftw_alloc_complex(n * n * n);
    fftw_plan plan = fftw_plan_dft_3d(n, n, n, field, spectrum, FFTW_FORWARD, FFTW_ESTIMATE);
    for (int i = 0; i < n * n * n; i++) field[i][0] = uniform(), field[i][1] = 0;
    while (running()) fftw_execute(plan), field[between(0, n)][0] = uniform();
}

static void least_squares() {
    while (running()) result = Eigen::MatrixXd::Random(900, 300).householderQr().matrixQR()(5, 5);
}

static void conjugate_gradient() {
    const int n = 400;
    std::vector<Eigen::Triplet<double>> entries;
    for (int i = 0; i < n * n; i++)
        for (int step : {0, 1, n})
            if (i >= step) entries.emplace_back(i, i - step, step ? -1 : 4.001);
    Eigen::SparseMatrix<double> laplacian(n * n, n * n);
    laplacian.setFromTriplets(entries.begin(), entries.end());
    Eigen::ConjugateGradient<Eigen::SparseMatrix<double>> solver(laplacian);
    while (running()) result = solver.solve(Eigen::VectorXd::Random(n * n).eval()).eval()(0);
}

static void bessel() {
    while (running())
        for (int i = 0; i < 1000; i++) result = gsl_sf_bessel_Jnu(20 * uniform(), 1 + 60 * uniform());
}

static void routes() {
    using namespace boost;
    const int n = 50000;
    adjacency_list<vecS, vecS, directedS, no_property, property<edge_weight_t, int>> roads(n);
    for (int i = 0; i < 6 * n; i++) add_edge(i % n, between(0, n - 1), between(1, 100), roads);
    std::vector<int> far(n);
    while (running()) dijkstra_shortest_paths(roads, between(0, n - 1), distance_map(far.data()));
}

static void quantised_layer() {
    using namespace gemmlowp;
    const int n = 512;
    std::vector<uint8_t> weights(n * n), in(n * n), out(n * n);
    fill_randomly(weights.data(), n * n), fill_randomly(in.data(), n * n);
    GemmContext context;
    for (; running(); in.swap(out)) {
        MatrixMap<const uint8_t, MapOrder::RowMajor> left(weights.data(), n, n);
        MatrixMap<const uint8_t, MapOrder::ColMajor> right(in.data(), n, n);
        MatrixMap<uint8_t, MapOrder::ColMajor> product(out.data(), n, n);
        Gemm<uint8_t, DefaultL8R8BitDepthParams>(&context, left, right, &product, -128, -128, 0, 1, 10);
    }
}

MAIN(WORKLOAD(fft), WORKLOAD(least_squares), WORKLOAD(conjugate_gradient), WORKLOAD(bessel), WORKLOAD(routes),
     WORKLOAD(quantised_layer))
