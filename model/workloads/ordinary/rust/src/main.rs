//! `work NAME [PATH]` repeats one workload until it is killed.
use num_bigint::BigUint;
use rand::{rngs::StdRng, Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustfft::{num_complex::Complex32, FftPlanner};
use std::collections::{BTreeMap, HashMap};
use std::{env, fs, hint::black_box};

/// How often ten dice come to more than forty.
fn dice(mut random: impl Rng) -> usize {
    (0..1_000_000).filter(|_| (0..10).map(|_| random.gen_range(1..=6u64)).sum::<u64>() > 40).count()
}

/// How many points of a cube lie in its sphere.
fn sphere(mut random: impl Rng) -> usize {
    (0..5_000_000).filter(|_| random.gen::<[f64; 3]>().iter().map(|x| x * x).sum::<f64>() < 1.0).count()
}

/// The standard map hashes its keys with SipHash.
fn kmers(text: &[u8]) -> usize {
    let mut counts = HashMap::new();
    text.windows(6).for_each(|kmer| *counts.entry(kmer).or_insert(0u32) += 1);
    counts.len()
}

fn index(text: &[u8]) -> usize {
    let mut places = BTreeMap::new();
    places.extend(text.split(u8::is_ascii_whitespace).zip(0usize..));
    places.len()
}

fn spectrum(mut random: impl Rng) -> usize {
    let fft = FftPlanner::new().plan_fft_forward(6000);
    let signal: Vec<_> = (0..6000).map(|_| Complex32::new(random.gen(), 0.0)).collect();
    let tapered = |width: usize| {
        let mut window = signal.clone();
        window[width..].fill(Complex32::default());
        fft.process(&mut window);
        window[7].norm() as usize
    };
    (1..6000).map(tapered).sum()
}

/// Fermat's test, of the numbers just above a power of three.
fn probable_primes(mut random: impl Rng) -> usize {
    let (start, two) = (BigUint::from(3u8).pow(random.gen_range(300..700)), BigUint::from(2u8));
    (0..100u32).map(|i| &start + 2 * i).filter(|number| two.modpow(number, number) == two).count()
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let text = arguments.get(2).map(|path| fs::read(path).expect("cannot read the input")).unwrap_or_default();
    let first_seed: u64 = env::var("AAD_SEED").expect("set AAD_SEED").parse().expect("AAD_SEED is no number");
    for seed in first_seed.. {
        let (chacha, xoshiro) = (StdRng::seed_from_u64(seed), Xoshiro256PlusPlus::seed_from_u64(seed));
        black_box(match arguments[1].as_str() {
            "chacha-dice" => dice(chacha),
            "chacha-sphere" => sphere(chacha),
            "xoshiro-dice" => dice(xoshiro),
            "kmers" => kmers(&text),
            "index" => index(&text),
            "spectrum" => spectrum(xoshiro),
            "primes" => probable_primes(xoshiro),
            name => panic!("no workload is named {name}"),
        });
    }
}
