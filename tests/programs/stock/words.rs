// Makes, counts and sorts words for the given number of seconds.
use std::collections::HashMap;
use std::time::Instant;

#[inline(never)]
fn make_words() -> Vec<String> {
    (0..2000).map(|i| format!("w{}", i * 7919 % 1009)).collect()
}

#[inline(never)]
fn count_words(mut words: Vec<String>) -> usize {
    let mut counts = HashMap::new();
    for word in &words {
        *counts.entry(word.clone()).or_insert(0) += 1;
    }
    words.sort();
    counts.len()
}

fn main() {
    let seconds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = Instant::now();
    while start.elapsed().as_secs() < seconds {
        assert_eq!(count_words(make_words()), 1009);
    }
}
