// A Monte Carlo study on a chosen random number generator: `generators GENERATOR STUDY`.
#include <Random123/ars.h>
#include <Random123/philox.h>
#include <Random123/threefry.h>
#include <gsl/gsl_rng.h>

#include <Random123/conventional/Engine.hpp>
#include <algorithm>
#include <map>
#include <numeric>
#include <pcg_random.hpp>
#include <random>
#include <string>
#include <vector>

#include "../../workload.h"

template <const gsl_rng_type **type> struct Gsl {
    using result_type = uint32_t;
    gsl_rng *state = gsl_rng_alloc(*type);
    explicit Gsl(uint32_t seed) { gsl_rng_set(state, seed); }
    static constexpr uint32_t min() { return 0; }
    static constexpr uint32_t max() { return UINT32_MAX; }
    uint32_t operator()() { return gsl_rng_get(state); }
};

constexpr int DRAWS = 1 << 20;

template <class Generator> double circle(Generator &next) {
    long inside = 0;
    for (int i = 0; i < DRAWS; i++) {
        double x = uint32_t(next()) * 0x1p-32, y = uint32_t(next()) * 0x1p-32;
        inside += x * x + y * y < 1;
    }
    return 4.0 * inside / DRAWS;
}

template <class Generator> double option(Generator &next) {
    std::normal_distribution<double> daily(0, 0.01);
    double payoff = 0;
    for (int path = 0; path < DRAWS / 256; path++) {
        double price = 100, sum = 0;
        for (int day = 0; day < 256; day++) sum += price *= 1 + daily(next);
        payoff += std::max(sum / 256 - 100, 0.0);
    }
    return payoff;
}

template <class Generator> double ising(Generator &next) {
    static bool spins[64][64];
    static const uint32_t accept[] = {126000000, 737000000, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    for (unsigned i = 0; i < DRAWS; i++) {
        unsigned x = i % 64, y = i / 64 % 64;
        bool &s = spins[y][x];
        int unlike = (s ^ spins[(y + 1) % 64][x]) + (s ^ spins[(y - 1) % 64][x]) + (s ^ spins[y][(x + 1) % 64]) +
                     (s ^ spins[y][(x - 1) % 64]);
        s ^= uint32_t(next()) <= accept[unlike];
    }
    return std::accumulate(spins[0], spins[0] + 64, 0);
}

template <class Generator> double walk(Generator &next) {
    long place = 0, returns = 0;
    for (int i = 0; i < DRAWS; i++) returns += !(place += long(next() & 2) - 1);
    return returns;
}

template <class Generator> double derangements(Generator &next) {
    std::vector<int> cards(52);
    std::iota(cards.begin(), cards.end(), 0);
    long unmoved = 0;
    for (int deal = 0; deal < DRAWS / 52; deal++) {
        std::shuffle(cards.begin(), cards.end(), next);
        for (int i = 0; i < 52; i++) unmoved += cards[i] == i;
    }
    return unmoved;
}

template <class G> void study(const std::string &name) {
    const std::map<std::string, double (*)(G &)> studies = {
        {"circle", circle<G>}, {"option", option<G>}, {"ising", ising<G>}, {"walk", walk<G>}, {"cards", derangements<G>}};
    G generator(random_bits());
    double sum = 0;
    long rounds = 0;
    for (; running(); rounds++) sum += studies.at(name)(generator);
    printf("%g\n", sum / rounds);
}

int main(int count, char **arguments) {
    using namespace r123;
    const std::map<std::string, void (*)(const std::string &)> generators = {
        {"twister", study<std::mt19937>},
        {"twister64", study<std::mt19937_64>},
        {"ranlux", study<std::ranlux48>},
        {"pcg", study<pcg32>},
        {"philox", study<Engine<Philox4x32>>},
        {"threefry", study<Engine<Threefry4x64>>},
        {"threefry32", study<Engine<Threefry4x32>>},
        {"ars", study<Engine<ARS4x32>>},
        {"tausworthe", study<Gsl<&gsl_rng_taus2>>}};
    if (count != 3) return fputs("usage: generators GENERATOR STUDY\n", stderr), 2;
    begin();
    generators.at(arguments[1])(arguments[2]);
}
