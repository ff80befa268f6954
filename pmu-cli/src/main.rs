use std::process::ExitCode;

fn main() -> ExitCode {
    pmutrace::cli::run().unwrap_or_else(|error| {
        pmutrace::say!("pmutrace: {error:#}{}", pmutrace::error::fix(&error));
        pmutrace::error::exit_code(&error)
    })
}
