use std::hint::black_box;

fn multiply(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    for i in 0..n {
        for j in 1..n + 1 {
            c[i * n + j] = 0.0;
        }
        for k in 0..n {
            let scale = a[i * n + k + 1];
            for j in 1..n + 1 {
                c[i * n + j] += scale * b[k * n + j];
            }
        }
    }
}

fn main() {
    let n = black_box(200);
    let a: Vec<f64> = (0..=n * n).map(|i| (i % 17) as f64 / 17.0).collect();
    let b: Vec<f64> = (0..=n * n).map(|i| (i % 13) as f64 / 13.0).collect();
    let mut c = vec![0.0; n * n + 1];
    for _ in 0..40 {
        multiply(&a, &b, black_box(&mut c), n);
    }
    println!("{:.6}", c[12345]);
}
