/* A 3 x 3 blur of a size x size image whose rows are allocated one by one: row pointers. */
#include "../../workloads/bench.h"

static uint8_t **new_image(int n) {
    uint8_t **rows = NEW(uint8_t *, n);
    for (int y = 0; y < n; y++) {
        rows[y] = NEW(uint8_t, n);
        for (int x = 0; x < n; x++)
            rows[y][x] = (uint8_t)rng_next();
    }
    return rows;
}

int main(int argc, char **argv) {
    int n = 300, repeats = 16;
    parse_args(argc, argv, &n, &repeats);
    uint8_t **from = new_image(n), **to = new_image(n);
    for (int r = 0; r < repeats; r++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                int sum = 0;
                for (int dy = -1; dy <= 1; dy++)
                    for (int dx = -1; dx <= 1; dx++)
                        sum += from[y + dy][x + dx];
                to[y][x] = (uint8_t)(sum / 9);
            }
        uint8_t **t = from;
        from = to;
        to = t;
        hash_word(from[n / 2][r % n]);
    }
    return report("blur", n, repeats);
}
