/* LU factorisation without pivoting of a size x size matrix: triangular bounds. */
#include "../../workloads/bench.h"

static void factor(int n, double *a) {
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            double m = a[i * n + k] /= a[k * n + k];
            for (int j = k + 1; j < n; j++)
                a[i * n + j] -= m * a[k * n + j];
        }
}

int main(int argc, char **argv) {
    int n = 160, repeats = 6;
    parse_args(argc, argv, &n, &repeats);
    double *first = NEW(double, n * n), *a = NEW(double, n * n);
    for (int i = 0; i < n * n; i++)
        first[i] = rng_unit() + (i % (n + 1) == 0 ? n : 0);
    for (int r = 0; r < repeats; r++) {
        for (int i = 0; i < n * n; i++)
            a[i] = first[i] + r;
        factor(n, a);
        hash_double(a[n * n - 1]);
    }
    return report("lu", n, repeats);
}
