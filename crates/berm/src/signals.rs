//! The first signal stops new work and lets running calls finish and be saved. The second ends berm at once.
//!
//! A closed terminal may send several hang-ups, so a hang-up is never the second signal.

use berm_engine::Interrupt;
use berm_provider::Catalog;
use berm_unix::signal::Signal;
use std::io::Write;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

const POLL: Duration = Duration::from_millis(50);
/// How long the writes of a rollout may go on before their providers are asked to stop.
const GRACE: Duration = Duration::from_secs(10);

/// Providers die with berm, and the journal holds every result that was reported, so leaving at once loses nothing.
pub fn listen(catalog: &Arc<Catalog>) -> Interrupt {
    let interrupt = Interrupt::default();
    let catalog = Arc::downgrade(catalog);
    let (sender, mut signals) = mpsc::unbounded_channel();
    // `nohup` asks that a hang-up be ignored.
    let hangup = Some(Signal::Hangup).filter(|signal| !signal.is_ignored());
    for kind in [Signal::Interrupt, Signal::Terminate]
        .into_iter()
        .chain(hangup)
    {
        let Ok(mut stream) = kind.listen() else {
            continue;
        };
        let sender = sender.clone();
        tokio::spawn(
            async move { while stream.wait().await.is_some() && sender.send(kind).is_ok() {} },
        );
    }
    #[cfg(debug_assertions)]
    panic_on_request();
    let raised = interrupt.clone();
    tokio::spawn(async move {
        if signals.recv().await.is_some() {
            // Raised before the providers are told to stop, so that nothing new starts meanwhile.
            raised.raise();
            say(
                "Interrupt received. Waiting for the running operations; interrupt again to leave at once.",
            );
            tokio::spawn(stop(catalog, raised));
        }
        while let Some(kind) = signals.recv().await {
            // A hang-up says that the terminal is gone, and not that anybody wants to abandon the running calls.
            if kind != Signal::Hangup {
                say("Leaving at once. The next run names any object whose creation was cut off.");
                std::process::exit(1);
            }
        }
    });
    interrupt
}

/// Makes a write past `ulimit -f` fail as on a full disk. Unlike ignoring the signal, a handler is not inherited.
pub fn survive_file_size_limit() {
    Signal::FileTooLarge.listen().ok();
}

/// Lets the tests see what a panic in mid-apply does.
#[cfg(debug_assertions)]
fn panic_on_request() {
    if let Ok(mut requests) = Signal::User1.listen() {
        tokio::spawn(async move {
            assert!(requests.wait().await.is_none(), "SIGUSR1 asked for a panic")
        });
    }
}

/// Resolves once a signal has come.
pub async fn raised(interrupt: &Interrupt) {
    while !interrupt.is_raised() {
        tokio::time::sleep(POLL).await;
    }
}

async fn stop(catalog: Weak<Catalog>, interrupt: Interrupt) {
    let started = Instant::now();
    while interrupt.is_shielded() && started.elapsed() < GRACE {
        tokio::time::sleep(POLL).await;
    }
    if let Some(catalog) = catalog.upgrade() {
        catalog.stop_all().await;
    }
}

fn say(message: &str) {
    writeln!(std::io::stderr(), "\n{message}").ok();
}
