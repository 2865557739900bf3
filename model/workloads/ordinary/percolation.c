/* The largest cluster of random square lattices, by union and find. */
#include "../workload.h"

/* A root holds minus the size of its cluster. */
static int root(int *parent, int site) {
    while (parent[site] >= 0) {
        if (parent[parent[site]] >= 0) parent[site] = parent[parent[site]];
        site = parent[site];
    }
    return site;
}

int main(void) {
    begin();
    int side = 1 << between(7, 12), sites = side * side, *parent = allocate(sites * sizeof *parent);
    double total = 0;
    for (long trial = 1; running(); trial++) {
        int largest = 1;
        memset(parent, -1, sites * sizeof *parent);
        for (int bond = 0; bond < 2 * sites; bond++) {
            if (uniform() < 0.5) continue;
            int a = root(parent, bond / 2), b = root(parent, (bond / 2 + (bond % 2 ? side : 1)) % sites);
            if (a == b) continue;
            parent[a] += parent[b];
            parent[b] = a;
            if (-parent[a] > largest) largest = -parent[a];
        }
        total += largest;
        if (report_due()) printf("%ld lattices, mean largest cluster %.1f\n", trial, total / trial);
    }
}
