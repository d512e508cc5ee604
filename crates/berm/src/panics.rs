//! A panic ends berm at once. That is as safe as a kill, while carrying on from an unknown point is not.

use std::io::Write;

pub fn leave_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        // A bad answer of a token service is no bug of berm's, and an exit would leave the backend locked.
        if berm_backend::panic_is_contained() {
            return;
        }
        let place = panic
            .location()
            .map(|place| format!(" at {place}"))
            .unwrap_or_default();
        // A message that was put together at run time may quote a secret.
        let cause = panic
            .payload()
            .downcast_ref::<&'static str>()
            .map(|text| format!(": {text}"))
            .unwrap_or_default();
        let trace = std::backtrace::Backtrace::capture();
        let trace = (trace.status() == std::backtrace::BacktraceStatus::Captured)
            .then(|| format!("\n{trace}"));
        writeln!(
            std::io::stderr(),
            "\nError: Internal error in berm\n\nberm {} failed{place}{cause}.\nEvery result that it reported is saved, \
             and the next run names any object whose creation was cut off.\nThis is a bug. Please report it, with what \
             RUST_BACKTRACE=1 adds to this message.{}",
            env!("CARGO_PKG_VERSION"),
            trace.unwrap_or_default()
        )
        .ok();
        std::process::exit(1);
    }));
}
