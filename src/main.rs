fn main() -> std::process::ExitCode {
    prunecheck::main().into()
}
