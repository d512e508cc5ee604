//! How much a run does at once.

use crate::folder::{APPLY, Folder};

/// Three provider configurations with `count` objects each, whose provisioners run `command`.
fn three_providers(count: usize, command: &str) -> Folder {
    let block = |alias| {
        format!(
            r#"
provider "null" {{ alias = "{alias}" }}
resource "null_resource" "{alias}" {{
  provider = null.{alias}
  count    = {count}
  provisioner "local-exec" {{ command = "{command}" }}
}}"#
        )
    };
    Folder::initialised(&["a", "b", "c"].map(block).concat())
}

/// Logs its start, waits for a minute at most until `starts` are logged, and logs its end.
fn meeting_of(starts: usize) -> String {
    let wait = format!(
        "for i in $(seq 600); do [ $(grep -c + log) -lt {starts} ] || break; sleep 0.1; done"
    );
    format!("echo + >>log; {wait}; sleep 0.1; echo - >>log")
}

fn peak(folder: &Folder) -> usize {
    let mut running = 0;
    let mut peak = 0;
    for line in folder.read("log").lines() {
        running = if line == "+" {
            running + 1
        } else {
            running - 1
        };
        peak = running.max(peak);
    }
    peak
}

#[test]
fn a_given_limit_bounds_the_whole_run() {
    let folder = three_providers(3, &meeting_of(2));
    folder
        .succeed(&format!("{APPLY} -parallelism=2"))
        .says("9 added");
    assert_eq!(peak(&folder), 2);
}

#[test]
fn without_one_each_provider_has_its_own() {
    let folder = three_providers(4, &meeting_of(12));
    folder.succeed(APPLY).says("12 added");
    assert_eq!(peak(&folder), 12);
}

#[test]
fn a_limit_of_zero_is_the_default() {
    three_providers(1, &meeting_of(3))
        .succeed(&format!("{APPLY} -parallelism=0"))
        .says("3 added");
}
