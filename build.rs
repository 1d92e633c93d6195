//! Stops a build for Windows, and links the unoptimised program at a fixed address.

#![allow(clippy::print_stdout, reason = "this is how a build script talks to Cargo")]

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    // Without this, the user would get a page of errors about `std::os::unix`.
    if is("CARGO_CFG_TARGET_OS", "windows") {
        println!(
            "cargo::error=git dual runs on Linux and macOS. On Windows, install it inside WSL 2: \
             https://learn.microsoft.com/windows/wsl/install"
        );
    }
    // The program supervises every command that it runs, so the tests start it many thousand times.
    // Relocating it is half of each start.
    if is("PROFILE", "debug") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
