//! The command line: flags, and the wiring between the other crates. It knows no rule of the domain.

mod arguments;

mod commands;
mod downloads;
mod flags;
mod foreign_flags;
mod generated;
mod log;
mod name;
mod panics;
mod run;
mod signals;
mod state_messages;
mod state_out;
mod stdout;
mod ui;
mod variables;
mod view;
mod workdir;

use berm_diagnostic::Diagnostic;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parsing and evaluation recurse as deep as the limits on nesting allow. Only what is used is ever backed by memory.
const STACK_BYTES: usize = 512 << 20;
const WORKER_STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    panics::leave_on_panic();
    berm_unix::machine::allow_many_open_files();
    let main = std::thread::Builder::new()
        .name("berm".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(run);
    main.ok()
        .and_then(|thread| thread.join().ok())
        .unwrap_or(ExitCode::FAILURE)
}

fn run() -> ExitCode {
    let cli = match arguments::parse(std::env::args_os().skip(1).collect()) {
        Ok(cli) => cli,
        Err(error) => {
            let printed = error.print();
            if error.use_stderr() {
                return ExitCode::FAILURE;
            }
            stdout::note(printed);
            return with_output_checked(ExitCode::SUCCESS, &ui::Ui::new(false, false));
        }
    };
    let ui = ui::Ui::new(!cli.no_color, cli.compact_warnings);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(WORKER_STACK_BYTES)
        .enable_all()
        .build();
    let cannot_start =
        |error: &std::io::Error| Diagnostic::error("Cannot start", format!("{error}.")).into();
    let result = runtime
        .map_err(|error| cannot_start(&error))
        .and_then(|runtime| {
            log::start()?;
            runtime.block_on(async { signals::survive_file_size_limit() });
            let result = berm_provider::block_on(runtime.handle(), commands::run(cli, &ui));
            runtime.shutdown_background();
            result.map_err(cannot_start)?
        });
    let code = result.unwrap_or_else(|problems| {
        ui.diagnostics(&problems);
        ExitCode::FAILURE
    });
    let late = berm_state::take_late_warnings().into_iter();
    let late: Vec<_> = late
        .map(|(summary, detail)| Diagnostic::warning(summary, detail))
        .collect();
    ui.aside(&berm_render::diagnostics_text(&late));
    with_output_checked(code, &ui)
}

fn with_output_checked(code: ExitCode, ui: &ui::Ui) -> ExitCode {
    let Err(problem) = stdout::check() else {
        return code;
    };
    // Even with -json, since the stream is what failed.
    ui.aside(&berm_render::diagnostics_text(&[problem]));
    ExitCode::FAILURE
}
