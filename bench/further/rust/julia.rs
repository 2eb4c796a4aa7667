//! Escape times of a size x size Julia set, row by row: uneven trips with an early exit.

fn escape(mut x: f64, mut y: f64, shift: f64) -> u8 {
    for step in 0..60 {
        if x * x + y * y > 4.0 {
            return step;
        }
        (x, y) = (x * x - y * y - 0.8 + shift, 2.0 * x * y + 0.156);
    }
    60
}

fn main() {
    let mut args = std::env::args().skip(1).map(|a| a.parse::<usize>().unwrap());
    let (n, repeats) = (args.next().unwrap_or(128), args.next().unwrap_or(10));
    let mut image = vec![0u8; n * n];
    let mut checksum = 0u64;
    for r in 0..repeats {
        for (y, row) in image.chunks_exact_mut(n).enumerate() {
            for (x, pixel) in row.iter_mut().enumerate() {
                *pixel = escape(3.0 * x as f64 / n as f64 - 1.5, 2.0 * y as f64 / n as f64 - 1.0, (r % 5) as f64 / 100.0);
            }
        }
        checksum = checksum.wrapping_mul(31).wrapping_add(image.iter().map(|&p| p as u64).sum());
    }
    println!("julia {n} {repeats} {checksum:016x}");
}
