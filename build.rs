//! Links the program at a fixed address on x86-64 Linux.
//!
//! It starts before each of an agent's tool calls and git commands, and relocating the model runtime's 130,000 pointers
//! would be half of that start. The price is that only its libraries, heap and stack get random addresses.

#![allow(clippy::print_stdout, reason = "this is how a build script talks to cargo")]

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
