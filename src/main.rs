fn main() -> std::process::ExitCode {
    git_dual::main()
}
