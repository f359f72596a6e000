fn step(from: &[f64], to: &mut [f64], n: usize) {
    for i in 2..n {
        to[i] = from[i] + 0.25 * (from[i - 1] - 2.0 * from[i] + from[i + 1]);
    }
}

fn main() {
    let n = std::hint::black_box(2000);
    let (mut a, mut b) = (vec![0.0; n + 1], vec![0.0; n + 1]);
    for i in 2..n {
        a[i] = (i % 100) as f64 / 100.0;
    }
    for _ in 0..50000 {
        step(&a, &mut b, n);
        step(&b, &mut a, n);
    }
    println!("{:.9}", a[300]);
}
