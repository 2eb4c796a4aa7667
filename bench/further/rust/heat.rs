//! Heat along a rod of size cells, with iterators and with checked indices.

fn main() {
    let mut args = std::env::args().skip(1).map(|a| a.parse::<usize>().unwrap());
    let (n, repeats) = (args.next().unwrap_or(20000), args.next().unwrap_or(60));
    let mut now: Vec<f64> = (0..n + 2).map(|i| (i * i % 97) as f64).collect();
    let mut next = now.clone();
    let source: Vec<f64> = (0..n + 2).map(|i| (i % 13) as f64 / 100.0).collect();
    let mut checksum = 0u64;
    for r in 0..repeats {
        for (cell, near) in next[1..].iter_mut().zip(now.windows(3)) {
            *cell = near[1] + 0.25 * (near[0] - 2.0 * near[1] + near[2]);
        }
        for i in 1..=n {
            next[i] = 0.999 * next[i] + source[i];
        }
        std::mem::swap(&mut now, &mut next);
        checksum = checksum.wrapping_mul(31).wrapping_add(now[1 + r % n].to_bits());
    }
    println!("heat {n} {repeats} {checksum:016x}");
}
