//! Times commands, and prints ratios against their targets.

use std::io::Read;
use std::time::Instant;

use crate::world::World;

#[derive(Clone, Copy)]
pub struct Cost {
    pub ms: f64,
    /// The peak of the largest process.
    pub megabytes: f64,
}

/// The shell command must end with `code`.
#[expect(unsafe_code, clippy::zombie_processes, reason = "only wait4 gives one child's peak memory")]
pub fn cost(world: &World, script: &str, code: i32) -> Cost {
    let started = Instant::now();
    let mut child = world.command(&format!("exec 2>&1; {script}")).spawn().unwrap();
    let mut output = Vec::new();
    let mut status = 0;
    child.stdout.take().unwrap().read_to_end(&mut output).unwrap();
    // SAFETY: all zeroes is a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id().cast_signed(), &raw mut status, 0, &raw mut usage);
        usage
    };
    let ms = started.elapsed().as_secs_f64() * 1000.0;
    assert_eq!(status, code << 8, "{script}\n{}", String::from_utf8_lossy(&output));
    Cost { ms, megabytes: usage.ru_maxrss as f64 / if cfg!(target_os = "macos") { 1e6 } else { 1e3 } }
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Runs the two in turn, so that both meet the same noise, and returns their median times.
pub fn side_by_side(
    rounds: usize,
    mut first: impl FnMut(usize) -> Cost,
    mut second: impl FnMut(usize) -> Cost,
) -> (f64, f64) {
    let pairs: Vec<_> = (0..rounds).map(|round| (first(round).ms, second(round).ms)).collect();
    (median(pairs.iter().map(|pair| pair.0)), median(pairs.iter().map(|pair| pair.1)))
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
