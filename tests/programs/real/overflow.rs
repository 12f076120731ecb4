//! Threads that work and panic, and last a stack overflow, which the runtime reports from its signal stack.
use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

#[inline(never)]
fn mix(seed: u64) -> u64 {
    (0..100_000_000).fold(seed, |value, _| black_box((value ^ value >> 29).wrapping_mul(0x2545f4914f6cdd1d) | 1))
}

fn descend(depth: u64) -> u64 {
    let frame = black_box([depth; 64]);
    if black_box(true) { descend(depth + 1) + frame[1] } else { 0 }
}

fn main() {
    std::panic::set_hook(Box::new(|_| eprintln!("panicked")));
    let (sender, receiver) = mpsc::channel();
    for seed in 1..=3 {
        let sender = sender.clone();
        let worker = thread::spawn(move || {
            sender.send(mix(seed)).unwrap();
            assert!(seed != 2);
        });
        println!("{} {}", receiver.recv().unwrap(), worker.join().is_ok());
    }
    println!("{:?}", receiver.recv_timeout(Duration::from_millis(20)));
    thread::spawn(|| descend(0)).join().unwrap();
}
