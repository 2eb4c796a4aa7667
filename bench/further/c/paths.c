/* Shortest paths between all pairs of size nodes, by Floyd and Warshall: every row reads one that is also written. */
#include "../../workloads/bench.h"

int main(int argc, char **argv) {
    int n = 100, repeats = 5;
    parse_args(argc, argv, &n, &repeats);
    int *edge = NEW(int, n * n), *d = NEW(int, n * n);
    for (int i = 0; i < n * n; i++)
        edge[i] = i % (n + 1) == 0 ? 0 : 1 + rng_below(1000);
    for (int r = 0; r < repeats; r++) {
        for (int i = 0; i < n * n; i++)
            d[i] = edge[i] * (r + 1);
        for (int k = 0; k < n; k++)
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++)
                    if (d[i * n + k] + d[k * n + j] < d[i * n + j])
                        d[i * n + j] = d[i * n + k] + d[k * n + j];
        hash_word(d[n - 1]);
    }
    return report("paths", n, repeats);
}
