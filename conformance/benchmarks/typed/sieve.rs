use std::hint::black_box;

fn count_primes(flags: &mut [i64], limit: usize) -> i64 {
    flags[2..=limit].fill(1);
    let mut count = 0;
    for i in 2..limit + 1 {
        if flags[i] == 1 {
            count += 1;
            let mut multiple = i + i;
            while multiple <= limit {
                flags[multiple] = 0;
                multiple += i;
            }
        }
    }
    count
}

fn main() {
    let mut flags = vec![0; 20001];
    println!("{}", (0..3000).map(|_| count_primes(black_box(&mut flags), black_box(20000))).sum::<i64>());
}
