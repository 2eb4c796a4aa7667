/* Repeated products of a banded sparse matrix, in compressed rows, with a vector: indexed reads. */
#include "../../workloads/bench.h"

int main(int argc, char **argv) {
    int n = 4000, repeats = 30;
    parse_args(argc, argv, &n, &repeats);
    int *start = NEW(int, n + 1), *column = NEW(int, 24 * n), count = 0;
    double *value = NEW(double, 24 * n), *x = NEW(double, n), *y = NEW(double, n);
    for (int i = 0; i < n; i++) {
        start[i] = count;
        for (int left = 8 + rng_below(16); left > 0; left--) {
            column[count] = (i + rng_below(200)) % n;
            value[count++] = rng_unit() / 8;
        }
        x[i] = rng_unit();
    }
    start[n] = count;
    for (int r = 0; r < repeats; r++) {
        for (int i = 0; i < n; i++) {
            double sum = 0;
            for (int k = start[i]; k < start[i + 1]; k++)
                sum += value[k] * x[column[k]];
            y[i] = sum;
        }
        double *t = x;
        x = y;
        y = t;
        hash_double(x[r % n]);
    }
    return report("spmv", n, repeats);
}
