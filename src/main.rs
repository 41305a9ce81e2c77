fn main() -> std::process::ExitCode {
    prunecheck::cli::main().into()
}
