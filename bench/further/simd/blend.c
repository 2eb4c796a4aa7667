/* Blends two images of size bytes and adds up how far apart they are, in loops that the compiler vectorises. */
#include "../../workloads/bench.h"

int main(int argc, char **argv) {
    int n = 100000, repeats = 40;
    parse_args(argc, argv, &n, &repeats);
    uint8_t *a = NEW(uint8_t, n), *b = NEW(uint8_t, n);
    for (int i = 0; i < n; i++) {
        a[i] = (uint8_t)rng_next();
        b[i] = (uint8_t)rng_next();
    }
    for (int r = 0; r < repeats; r++) {
        int weight = 1 + r % 7;
        for (int i = 0; i < n; i++)
            a[i] = (uint8_t)((a[i] * (256 - weight) + b[i] * weight) >> 8);
        uint32_t apart = 0;
        for (int i = 0; i < n; i++)
            apart += abs(a[i] - b[i]);
        hash_word(apart);
    }
    return report("blend", n, repeats);
}
