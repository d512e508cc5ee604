//! The terminal.

use crate::flags::ViewFlags;
use crate::stdout;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::Event;
use berm_render::style::{BOLD, paint};
use berm_render::{Progress, Stream};
use std::cell::{Cell, RefCell};
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

/// How long a command may stay silent before it says what it is doing.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Ui {
    /// Whether standard output has colour, and whether standard error has.
    color: [bool; 2],
    compact_warnings: bool,
    view: Cell<ViewFlags>,
    quiet: Cell<bool>,
    /// Present with `-json`, when it takes the place of all text.
    stream: RefCell<Option<Stream>>,
    progress: RefCell<Progress>,
    shown_warnings: RefCell<Vec<Diagnostic>>,
    started: Instant,
}

impl Ui {
    /// Sets up the output. Only a terminal gets colour, unless `CLICOLOR_FORCE` asks for it. `NO_COLOR` outranks both.
    pub fn new(color: bool, compact_warnings: bool) -> Self {
        let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let allowed = color && setting("NO_COLOR").is_none();
        let forced = setting("CLICOLOR_FORCE").is_some_and(|value| value != "0");
        let is_able = setting("TERM").is_none_or(|name| name != "dumb");
        let terminals = [
            std::io::stdout().is_terminal(),
            std::io::stderr().is_terminal(),
        ];
        let color = terminals.map(|is_terminal| allowed && (forced || is_terminal && is_able));
        Self {
            color,
            compact_warnings,
            view: Cell::default(),
            quiet: Cell::default(),
            stream: RefCell::default(),
            progress: RefCell::default(),
            shown_warnings: RefCell::default(),
            started: Instant::now(),
        }
    }

    pub fn configure(&self, json: bool, view: &ViewFlags) {
        self.view.set(*view);
        self.stream.replace(json.then(Stream::default));
        self.json(Stream::version);
    }

    pub fn view(&self) -> ViewFlags {
        self.view.get()
    }

    pub fn is_json(&self) -> bool {
        self.stream.borrow().is_some()
    }

    /// `name = value` for each output, with secrets hidden unless `-show-sensitive` was given.
    pub fn outputs_text(&self, state: &berm_state::State) -> String {
        berm_render::outputs_text(&berm_render::visible_outputs(
            state,
            self.view().show_sensitive,
        ))
    }

    /// Sends all text to standard error, so that standard output holds one document and nothing else.
    pub fn set_quiet(&self, quiet: bool) {
        self.quiet.set(quiet);
    }

    /// Data for programs, written exactly.
    pub fn data(&self, text: &str) {
        stdout::write(text);
    }

    /// Text for people, which may carry styles.
    pub fn text(&self, text: &str) {
        if !self.is_json() && !text.is_empty() {
            if self.quiet.get() {
                self.aside(text)
            } else {
                self.data(&styled(text, self.color[0]))
            }
        }
    }

    /// Writes `line` from another thread if nothing else comes soon, since this one may be busy with a large state.
    pub fn line_if_silent(&self, line: &'static str) {
        if !self.is_json() && !self.quiet.get() && !self.view().concise {
            tokio::spawn(async move {
                tokio::time::sleep(PATIENCE).await;
                stdout::write_if_first(&format!("{line}\n"));
            });
        }
    }

    pub fn line(&self, text: impl AsRef<str>) {
        self.text(&format!("{}\n", text.as_ref()));
    }

    /// A line of text, or a `log` message of the JSON stream.
    pub fn remark(&self, text: &str) {
        self.line(text);
        self.json(|stream| stream.log(text.trim()));
    }

    /// Writes a message of the JSON stream, if there is one.
    pub fn json(&self, message: impl FnOnce(&Stream) -> String) {
        if let Some(stream) = &*self.stream.borrow() {
            self.data(&message(stream));
        }
    }

    /// Text for people that must stay out of the command's output.
    pub fn aside(&self, text: &str) {
        std::io::stderr()
            .write_all(styled(text, self.color[1]).as_bytes())
            .ok();
    }

    /// Warnings go to standard output and errors to standard error, as in Terraform.
    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) {
        let diagnostics = &mut diagnostics.to_vec();
        berm_upgrade::explain(diagnostics);
        self.shown_warnings.borrow_mut().extend(
            diagnostics
                .iter()
                .filter(|shown| !shown.is_error())
                .cloned(),
        );
        if self.is_json() {
            return self.json(|stream| stream.diagnostics(diagnostics));
        }
        let (errors, warnings): (Vec<_>, Vec<_>) =
            diagnostics.iter().cloned().partition(Diagnostic::is_error);
        if self.compact_warnings && errors.is_empty() && !warnings.is_empty() {
            let place = |warning: &Diagnostic| {
                warning
                    .span
                    .as_ref()
                    .map(|span| format!(" ({} line {})", span.source.name, span.line()))
            };
            let lines: String = warnings
                .iter()
                .map(|warning| {
                    format!(
                        "- {}{}\n",
                        warning.summary,
                        place(warning).unwrap_or_default()
                    )
                })
                .collect();
            return self.text(&format!("\nWarnings:\n\n{lines}"));
        }
        self.text(&berm_render::diagnostics_text(&warnings));
        self.aside(&berm_render::diagnostics_text(&errors));
    }

    pub fn shown_warnings(&self) -> Vec<Diagnostic> {
        self.shown_warnings.borrow().clone()
    }

    /// Shows warnings, and passes errors on together with them.
    pub fn check(&self, diagnostics: Diagnostics) -> Result<(), Diagnostics> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.diagnostics(&diagnostics);
        Ok(())
    }

    pub fn event(&self, event: &Event) {
        crate::log::event(event);
        let now = self.started.elapsed();
        self.progress(
            |stream| stream.event(event, now),
            |progress| progress.event(event, now),
        );
    }

    fn progress(
        &self,
        as_json: impl FnOnce(&mut Stream) -> String,
        as_text: impl FnOnce(&mut Progress) -> String,
    ) {
        let message = self.stream.borrow_mut().as_mut().map(as_json);
        match message {
            Some(message) => self.data(&message),
            None if self.view().concise => {}
            None => self.text(&as_text(&mut self.progress.borrow_mut())),
        }
    }

    /// Runs `work`, and meanwhile says what is still in progress.
    pub async fn watch<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), work.as_mut()).await {
                return result;
            }
            let now = self.started.elapsed();
            self.progress(|stream| stream.tick(now), |progress| progress.tick(now));
        }
    }

    /// The answer without its line end, or `None` at the end of input. A secret is not echoed.
    pub async fn ask(&self, question: &str, secret: bool) -> Option<String> {
        let prompt = paint(BOLD, "Enter a value:");
        self.text(&format!("{question}\n\n  {prompt} "));
        // Nobody can approve a plan that they were not shown.
        if stdout::check().is_err() {
            return None;
        }
        let read = move || {
            if secret && std::io::stdin().is_terminal() {
                rpassword::read_password().ok()
            } else {
                std::io::stdin().lines().next()?.ok()
            }
        };
        let answer = tokio::task::spawn_blocking(read).await.ok().flatten();
        self.text("\n");
        answer
    }
}

fn styled(text: &str, color: bool) -> String {
    if color {
        text.to_owned()
    } else {
        anstream::adapter::strip_str(text).to_string()
    }
}
