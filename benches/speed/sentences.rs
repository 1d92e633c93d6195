//! Text for the benchmarks that time routing.

/// Gives sentences of the asked number of words, drawn from a page of the manual, and the same ones in every run.
pub fn seeded() -> impl FnMut(usize) -> String {
    let words: Vec<_> = include_str!("../../docs/topics/verification.md")
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| word.len() > 3)
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    move |length| (0..length).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ")
}
