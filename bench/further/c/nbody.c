/* All-pairs gravity on an array of structures: each trip reads every body and writes part of one. */
#include <math.h>
#include "../../workloads/bench.h"

typedef struct {
    float x, y, z, mass, vx, vy, vz;
} Body;

static void pull(Body *body, const Body *other) {
    float dx = other->x - body->x, dy = other->y - body->y, dz = other->z - body->z;
    float r2 = dx * dx + dy * dy + dz * dz + 0.01f, f = 0.001f * other->mass / (r2 * sqrtf(r2));
    body->vx += f * dx;
    body->vy += f * dy;
    body->vz += f * dz;
}

int main(int argc, char **argv) {
    int n = 256, repeats = 12;
    parse_args(argc, argv, &n, &repeats);
    Body *bodies = NEW(Body, n), *end = bodies + n;
    for (Body *b = bodies; b < end; b++)
        *b = (Body){rng_unit(), rng_unit(), rng_unit(), rng_unit(), 0, 0, 0};
    for (int r = 0; r < repeats; r++) {
        for (Body *b = bodies; b < end; b++)
            for (const Body *other = bodies; other < end; other++)
                pull(b, other);
        for (Body *b = bodies; b < end; b++) {
            b->x += b->vx;
            b->y += b->vy;
            b->z += b->vz;
        }
        hash_float(bodies[r % n].x);
    }
    return report("nbody", n, repeats);
}
