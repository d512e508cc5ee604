//! What berm plans where Terraform fails, or takes in too much.

mod functions;
mod instance_errors;
mod keys;
mod lifecycle;
mod minimal_refresh;
mod narrowing;
mod numbers;
mod order;
mod parallelism;
mod profile;
mod provider_instances;
mod renames;
mod rounds;
mod ssh_keys;

use crate::folder::Folder;

/// Each change other than a no-op, as `ACTIONS ADDRESS` without the `terraform_data.`.
#[track_caller]
fn planned(folder: &Folder, flags: &str) -> Vec<String> {
    folder.succeed(format!("plan -out=plan {flags}").trim_end());
    let plan: serde_json::Value =
        serde_json::from_str(&folder.succeed("show -json plan").stdout).unwrap();
    let line = |change: &serde_json::Value| {
        let actions = change["change"]["actions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|action| action.as_str().unwrap());
        format!(
            "{} {}",
            Vec::from_iter(actions).join("+"),
            change["address"].as_str().unwrap()
        )
    };
    let changes = plan["resource_changes"]
        .as_array()
        .into_iter()
        .flatten()
        .map(line);
    changes
        .filter(|line| !line.starts_with("no-op"))
        .map(|line| line.replace("terraform_data.", ""))
        .collect()
}

#[track_caller]
fn stored(folder: &Folder) -> Vec<String> {
    folder
        .succeed("state list")
        .stdout
        .lines()
        .map(|line| line.replace("terraform_data.", ""))
        .collect()
}
