/* Finds the nearest of 24 centres for each of size points, counting down: a call, a minimum and an integer sum. */
#include "../../workloads/bench.h"

enum { CENTRES = 24, AXES = 6 };

static int distance(const int16_t *a, const int16_t *b) {
    int sum = 0;
    for (int axis = 0; axis < AXES; axis++)
        sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
    return sum;
}

int main(int argc, char **argv) {
    int n = 3000, repeats = 12;
    parse_args(argc, argv, &n, &repeats);
    int16_t centres[CENTRES][AXES], *points = NEW(int16_t, n * AXES);
    uint8_t *owner = NEW0(uint8_t, n);
    for (int i = 0; i < n * AXES; i++)
        points[i] = (int16_t)rng_below(1000);
    for (int r = 0; r < repeats; r++) {
        for (int i = 0; i < CENTRES * AXES; i++)
            centres[i / AXES][i % AXES] = (int16_t)rng_below(1000);
        uint32_t moved = 0;
        for (int i = n; i-- > 0;) {
            int best = 0, least = INT32_MAX;
            for (int c = 0; c < CENTRES; c++) {
                int d = distance(points + i * AXES, centres[c]);
                if (d < least) {
                    least = d;
                    best = c;
                }
            }
            moved += owner[i] != best;
            owner[i] = (uint8_t)best;
        }
        hash_word(moved);
    }
    return report("nearest", n, repeats);
}
