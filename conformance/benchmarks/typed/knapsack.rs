fn add_item(best: &mut [i64], capacity: usize, weight: usize, value: i64) {
    for room in (weight..capacity + 1).rev() {
        let candidate = best[room - weight] + value;
        if candidate > best[room] {
            best[room] = candidate;
        }
    }
}

fn main() {
    let (capacity, mut seed) = (std::hint::black_box(50000), 1_i64);
    let mut best = vec![0; capacity + 1];
    for _ in 0..4000 {
        seed = seed * 16807 % 2147483647;
        add_item(&mut best, capacity, (seed % 300 + 1) as usize, seed % 997);
    }
    println!("{}", best[capacity]);
}
