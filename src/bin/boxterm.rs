fn main() -> std::process::ExitCode {
    boxterm::main()
}
