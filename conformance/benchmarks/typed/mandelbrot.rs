fn escape_time(cx: f64, cy: f64) -> i64 {
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < 200 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        steps += 1;
    }
    steps
}

fn main() {
    let (size, mut total) = (std::hint::black_box(1200), 0);
    for row in 1..size + 1 {
        for column in 1..size + 1 {
            total += escape_time(3.0 * column as f64 / size as f64 - 2.0, 2.0 * row as f64 / size as f64 - 1.0);
        }
    }
    println!("{total}");
}
