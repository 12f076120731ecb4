mod physics {
    #[inline(always)]
    pub fn mix(value: u64) -> u64 {
        (value ^ (value >> 7)) * 31 // inside mix
    }

    #[inline(never)]
    pub fn churn(count: usize) -> u64 {
        let mut value = 1;
        for _ in 0..count {
            value = mix(value); // calls mix
        }
        value
    }
}

fn main() {
    println!("{}", physics::churn(std::env::args().count()));
}
