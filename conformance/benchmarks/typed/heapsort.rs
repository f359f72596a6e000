fn sift(items: &mut [i64], mut root: usize, last: usize) {
    let value = items[root];
    while 2 * root <= last {
        let mut child = 2 * root;
        if child < last && items[child] < items[child + 1] {
            child += 1;
        }
        if value >= items[child] {
            break;
        }
        items[root] = items[child];
        root = child;
    }
    items[root] = value;
}

fn main() {
    let (n, mut seed, mut check) = (std::hint::black_box(50000), 1, 0);
    let mut items = vec![0; n + 1];
    for _ in 0..40 {
        for item in &mut items[1..] {
            seed = seed * 16807 % 2147483647;
            *item = seed;
        }
        for root in (1..n + 1).rev() {
            sift(&mut items, root, n);
        }
        for last in (2..n + 1).rev() {
            items.swap(1, last);
            sift(&mut items, 1, last - 1);
        }
        check += items[1000];
    }
    println!("{check}");
}
