//! What a connection string can say.

use super::servers::POSTGRES;
use crate::folder::{APPLY, Folder};
use base64::prelude::{BASE64_STANDARD, Engine};

fn folder(options: &str) -> Folder {
    let address = format!(
        "postgres://team:hunter2@127.0.0.1:{}/postgres?{options}",
        POSTGRES.port
    );
    Folder::new(&format!(
        "terraform {{\nbackend \"pg\" {{\nconn_str = \"{address}\"\nschema_name = \"options\"\n}}\n}}\n\
         output \"a\" {{ value = 1 }}"
    ))
}

#[test]
fn require_takes_any_certificate_and_other_options_are_settings_of_the_session() {
    let open = folder("sslmode=require&statement_timeout=1%20min");
    open.succeed("init");
    open.succeed(APPLY);
    folder("sslmode=verify-ca").fail("init").says("certificate");
    folder("colour=red")
        .fail("init")
        .says("unrecognized configuration parameter \"colour\"");
}

#[test]
fn the_password_may_come_from_a_file() {
    let folder = Folder::new("terraform {\nbackend \"pg\" { schema_name = \"password_file\" }\n}")
        .with_variable(
            "PG_CONN_STR",
            format!("postgres://team@127.0.0.1:{}/postgres", POSTGRES.port),
        )
        .with_variable("PGPASSFILE", "passwords".to_owned());
    folder.fail("init").says("password missing");
    folder.write("passwords", "127.0.0.1:*:postgres:team:hunter2\n");
    folder.succeed("init");
}

#[test]
fn a_key_may_be_inline_and_is_never_shown() {
    let client = rcgen::generate_simple_self_signed(["team".to_owned()]).unwrap();
    let certificate = pem("CERTIFICATE", client.cert.der());
    let key = pem("PRIVATE KEY", &client.signing_key.serialize_der());
    let folder = |is_inline: bool| {
        let options = format!(
            "host=127.0.0.1 port={} user=team password=hunter2 dbname=postgres \
             sslinline={is_inline} sslcert='{certificate}' sslkey='{key}'",
            POSTGRES.port
        );
        Folder::new("terraform {\nbackend \"pg\" { schema_name = \"inline\" }\n}")
            .with_variable("PG_CONN_STR", options)
    };
    folder(true).succeed("init");
    let failed = folder(false).fail("init").says("sslkey");
    assert!(!failed.text().contains("PRIVATE KEY"));
}

fn pem(label: &str, content: &[u8]) -> String {
    let encoded = BASE64_STANDARD.encode(content);
    format!("-----BEGIN {label}-----\n{encoded}\n-----END {label}-----\n")
}
