/* A filter of 16 taps over size samples, which the compiler vectorises. */
#include "../../workloads/bench.h"

enum { TAPS = 16 };

static void filter(int n, const float *restrict in, const float *restrict taps, float *restrict out) {
    for (int i = 0; i < n; i++) {
        float sum = 0;
        for (int t = 0; t < TAPS; t++)
            sum += taps[t] * in[i + t];
        out[i] = sum;
    }
}

int main(int argc, char **argv) {
    int n = 30000, repeats = 30;
    parse_args(argc, argv, &n, &repeats);
    float *in = NEW(float, n + TAPS), *out = NEW(float, n), *taps = NEW(float, TAPS);
    for (int i = 0; i < n + TAPS; i++)
        in[i] = rng_unit();
    for (int r = 0; r < repeats; r++) {
        for (int t = 0; t < TAPS; t++)
            taps[t] = rng_unit() / TAPS;
        filter(n, in, taps, out);
        hash_float(out[r % n]);
    }
    return report("fir", n, repeats);
}
