/*
 * Draws the Mandelbrot set in characters.
 *
 *   rawvm run --stats examples/mandelbrot.wasm [columns]
 *
 * Built with: clang-19 --target=wasm32-wasi -O2 -Wl,--strip-debug mandelbrot.c -o mandelbrot.wasm
 */
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 8, STEPS = 16 };

/*
 * Follows SAMPLES points, `spacing` apart, and counts the steps for which they stay near the origin. Unrolled,
 * this is one long block in which no point depends on another, so the JIT can give them to different tiles.
 */
__attribute__((noinline)) static int steps_near_origin(double re, double im, double spacing) {
    double x[SAMPLES] = {0}, y[SAMPLES] = {0};
    int steps = 0;
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
#pragma unroll
        for (int i = 0; i < SAMPLES; i++) {
            double xx = x[i] * x[i], yy = y[i] * y[i];
            steps += xx + yy < 4;
            y[i] = 2 * x[i] * y[i] + im;
            x[i] = xx - yy + (re + i * spacing);
        }
    }
    return steps;
}

int main(int argc, char **argv) {
    static const char shades[] = " .:-=+*#%@";
    int columns = argc > 1 ? atoi(argv[1]) : 64;
    if (columns < 3) {
        fputs("usage: mandelbrot [columns, 3 or more]\n", stderr);
        return 2;
    }

    /* A character is about twice as high as it is wide. */
    int rows = columns / 3;
    double width = 3.2 / columns, height = 2.2 / rows;
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            int steps = 0;
            for (int i = 0; i < SAMPLES; i++) {
                double im = -1.1 + (row + (i + 0.5) / SAMPLES) * height;
                steps += steps_near_origin(-2.3 + column * width, im, width / SAMPLES);
            }
            putchar(shades[steps * (sizeof shades - 2) / (SAMPLES * SAMPLES * STEPS)]);
        }
        putchar('\n');
    }
    return 0;
}
