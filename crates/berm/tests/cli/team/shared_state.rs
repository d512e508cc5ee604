//! A state of its own in each kind of backend, and the checkouts that share it.

use super::http_server;
use super::relay::Relay;
use super::servers::{BUCKET, EMULATOR, POSTGRES, TABLE};
use crate::folder::{APPLY, Folder, wait_for};
use std::process::Child;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    LockFile,
    DynamoDb,
    Postgres,
    Http,
}

pub struct SharedState {
    pub relay: Relay,
    pub backend: &'static str,
    /// One a line.
    pub arguments: String,
    /// The key in S3, or the schema.
    pub name: String,
}

/// Sends every call of AWS to `port`.
pub fn aws_access(port: u16) -> String {
    let endpoints = ["s3", "dynamodb", "sts", "kms", "sso"]
        .map(|service| format!("{service} = \"http://127.0.0.1:{port}\""));
    format!(
        "region = \"us-east-1\"\nmax_retries = 0\nendpoints = {{ {} }}\n",
        endpoints.join(", ")
    )
}

pub const KEYS: &str = "access_key = \"test\"\nsecret_key = \"hunter2\"\n";

/// Whatever its runs ask of AWS goes to the emulator.
pub fn fresh(configuration: &str) -> Folder {
    Folder::new(configuration).with_variable(
        "AWS_ENDPOINT_URL",
        format!("http://127.0.0.1:{}", EMULATOR.port),
    )
}

pub fn initialised(configuration: &str) -> Folder {
    let folder = fresh(configuration);
    folder.succeed("init");
    folder
}

impl SharedState {
    pub fn new(kind: Kind) -> Self {
        let relay = Relay::to(match kind {
            Kind::LockFile | Kind::DynamoDb => EMULATOR.port,
            Kind::Postgres => POSTGRES.port,
            Kind::Http => http_server::start(),
        });
        let port = relay.port;
        let name = format!("state{}", relay.port);
        let s3 = format!(
            "bucket = \"{BUCKET}\"\nkey = \"{name}\"\n{KEYS}{}",
            aws_access(port)
        );
        let (backend, arguments) = match kind {
            Kind::LockFile => ("s3", s3 + "use_lockfile = true\n"),
            Kind::DynamoDb => ("s3", format!("{s3}dynamodb_table = \"{TABLE}\"\n")),
            Kind::Postgres => {
                let address =
                    format!("postgres://team:hunter2@127.0.0.1:{port}/postgres?sslmode=disable");
                (
                    "pg",
                    format!("conn_str = \"{address}\"\nschema_name = \"{name}\"\n"),
                )
            }
            Kind::Http => {
                let addresses = ["", "lock_", "unlock_"]
                    .map(|use_| format!("{use_}address = \"http://127.0.0.1:{port}/s\"\n"));
                (
                    "http",
                    addresses.concat()
                        + "username = \"team\"\npassword = \"hunter2\"\nretry_max = 0\n",
                )
            }
        };
        Self {
            relay,
            backend,
            arguments,
            name,
        }
    }

    pub fn block(&self) -> String {
        format!(
            "terraform {{\nbackend \"{}\" {{\n{}}}\n}}\n",
            self.backend, self.arguments
        )
    }

    pub fn checkout(&self, configuration: &str) -> Folder {
        let folder = fresh(configuration);
        folder.write("backend.tf", self.block());
        folder.succeed("init");
        folder
    }
}

/// A resource whose creation lasts while the file `NAME.hold` is there.
pub fn held(name: &str, after: &str) -> String {
    let command = format!("touch {name}.began; while [ -e {name}.hold ]; do sleep 0.05; done");
    format!(
        "resource \"terraform_data\" \"{name}\" {{\ndepends_on = [{after}]\nprovisioner \"local-exec\" {{ command = \"{command}\" }}\n}}\n"
    )
}

/// Returns when each of those resources has begun.
pub fn apply_until(folder: &Folder, names: &[&str]) -> Child {
    names
        .iter()
        .for_each(|name| folder.write(&format!("{name}.hold"), ""));
    let mut berm = folder.berm(APPLY).spawn().unwrap();
    wait_for(|| {
        assert!(
            berm.try_wait().unwrap().is_none(),
            "{}",
            std::io::read_to_string(berm.stderr.take().unwrap()).unwrap()
        );
        names
            .iter()
            .all(|name| folder.path(&format!("{name}.began")).exists())
            .then_some(())
    });
    berm
}

pub fn release(folder: &Folder, name: &str) {
    std::fs::remove_file(folder.path(&format!("{name}.hold"))).unwrap();
}
