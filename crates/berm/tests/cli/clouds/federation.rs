//! Google's external accounts, whose first token comes from AWS, a program, a certificate or a workforce pool.

use super::server::{CLIENT, Request, Response};
use super::sign_in::signer;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const ALLOW: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1";

/// Version 2 of an instance's metadata service.
pub fn aws_metadata(request: &Request) -> Response {
    let text = |body: &str| Response {
        status: 200,
        headers: Vec::new(),
        body: body.into(),
    };
    match request.path().as_str() {
        "/aws/session" if request.method == "PUT" => text("open"),
        _ if request.header("x-aws-ec2-metadata-token") != "open" => Response::json(401, json!({})),
        "/aws/zone" => text("eu-west-1b"),
        "/aws/roles" => text("runner"),
        "/aws/roles/runner" => Response::json(
            200,
            json!({ "AccessKeyId": "INSTANCE", "SecretAccessKey": "swordfish", "Token": "temporary" }),
        ),
        _ => Response::json(404, json!({})),
    }
}

/// In `file`, `URL/` stands for the server. The folder has a program `helper` with this script.
fn sign_in(file: &Value, variables: &str, script: &str) -> String {
    let variables = format!("GOOGLE_APPLICATION_CREDENTIALS=file {variables}");
    signer("gcs", "", &variables, |folder, url| {
        folder.write("file", file.to_string().replace("URL/", &format!("{url}/")));
        folder.write("helper", format!("#!/bin/sh\n{script}\n"));
        folder.set_mode("helper", 0o755);
        folder.write("fresh", answer("kept", 4_000_000_000));
        folder.write("stale", answer("kept", 1));
    })
}

fn external(source: Value) -> Value {
    json!({
        "type": "external_account", "audience": "pool", "subject_token_type": "kind", "token_url": "URL/token",
        "credential_source": source,
    })
}

fn answer(token: &str, expiry: u64) -> String {
    let kind = "urn:ietf:params:oauth:token-type:id_token";
    json!({ "version": 1, "success": true, "token_type": kind, "id_token": token, "expiration_time": expiry })
        .to_string()
}

#[test]
fn an_aws_identity_signs_a_call_that_names_the_pool() {
    let mut file = external(json!({
        "environment_id": "aws1", "region_url": "URL/aws/zone", "url": "URL/aws/roles", "imdsv2_session_token_url": "URL/aws/session",
        "regional_cred_verification_url": "https://sts.{region}.berm.test?Action=GetCallerIdentity&Version=2011-06-15",
    }));
    let given = "AWS_REGION=us-east-2 AWS_ACCESS_KEY_ID=GIVEN AWS_SECRET_ACCESS_KEY=swordfish";
    for (variables, key, region, session) in [
        ("", "INSTANCE", "eu-west-1", "temporary"),
        (given, "GIVEN", "us-east-2", ""),
    ] {
        // With all in variables, the machine need have no metadata service.
        if variables == given {
            file["credential_source"]["imdsv2_session_token_url"] = json!("URL/absent");
        }
        let found = sign_in(&file, variables, "");
        let query = berm_http::Url::parse(&format!("http://-/?{found}")).unwrap();
        let call = query.query_pairs().next().unwrap().0;
        let call: Value = serde_json::from_str(&call).expect(&found);
        let header = |name: &str| {
            let headers = call["headers"].as_array().unwrap();
            let found = headers.iter().find(|header| header["key"] == name);
            found.map_or("", |header| header["value"].as_str().unwrap())
        };
        assert_eq!(call["method"], "POST");
        assert_eq!(header("host"), format!("sts.{region}.berm.test"));
        assert_eq!(header("x-goog-cloud-target-resource"), "pool");
        assert_eq!(header("x-amz-security-token"), session);
        for part in [
            &format!("Credential={key}/"),
            &format!("/{region}/sts/aws4_request"),
            ";x-goog-cloud-target-resource,",
        ] {
            assert!(header("Authorization").contains(part), "{call}");
        }
        assert!(!found.contains("swordfish"));
    }
}

#[test]
fn a_program_gives_the_token_if_it_is_allowed_to_run() {
    let print = |answer: &str| format!("echo '{answer}'");
    let good = print(&answer(
        "'$1.$GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE'",
        4_000_000_000,
    ));
    let refusal = print(r#"{"version":1,"success":false,"code":"401","message":"Not you"}"#);
    for (variables, script, output_file, expected) in [
        (ALLOW, good.as_str(), "", "first.pool"),
        ("", &good, "stale", "ALLOW_EXECUTABLES is 1"),
        ("", "exit 1", "fresh", "kept"),
        (ALLOW, &good, "stale", "first.pool"),
        (ALLOW, &good, "absent", "first.pool"),
        (ALLOW, &good, "helper", "holds no JSON"),
        (ALLOW, &print(&answer("swordfish", 1)), "", "has expired"),
        (ALLOW, &refusal, "", "401 Not you"),
        (ALLOW, "echo swordfish", "", "printed no JSON"),
        (ALLOW, &format!("{good}; exit 3"), "", "exit status: 3"),
    ] {
        let executable = json!({ "command": "./helper first", "output_file": output_file });
        let file = external(json!({ "executable": executable }));
        let found = sign_in(&file, variables, script);
        assert!(
            found == expected || (expected.contains(' ') && found.contains(expected)),
            "{script} | {output_file}: {found}"
        );
        assert!(!found.contains("swordfish"), "{found}");
    }
}

#[test]
fn a_program_that_hangs_is_ended() {
    let file = external(json!({ "executable": { "command": "./helper", "timeout_millis": 100 } }));
    let found = sign_in(&file, ALLOW, "/bin/sleep 1000");
    assert!(found.contains("did not end within 100ms"), "{found}");
}

#[test]
fn an_impersonation_asks_for_the_lifetime_that_the_file_gives() {
    let format = json!({ "type": "json", "subject_token_field_name": "value" });
    let job = json!({ "url": "URL/github?audience=a", "headers": { "Authorization": "Bearer job" }, "format": format });
    let mut file = external(job);
    file["service_account_impersonation_url"] =
        json!("URL/v1/serviceAccounts/robot:generateAccessToken");
    file["service_account_impersonation"] = json!({ "token_lifetime_seconds": 900 });
    assert_eq!(sign_in(&file, "", ""), "robot900s.by.github-job");
}

#[test]
fn a_refusal_gives_its_reason_and_no_secret() {
    let person = json!({
        "type": "authorized_user", "refresh_token": "revoked", "token_uri": "URL/token", "client_id": "c", "client_secret": "swordfish",
    });
    let job = external(json!({ "url": "URL/absent?key=swordfish" }));
    // Its line ends have been escaped once too often.
    let key = json!({
        "type": "service_account", "project_id": "p", "private_key_id": "first", "client_email": "account",
        "private_key": r"-----BEGIN PRIVATE KEY-----\nswordfish\n-----END PRIVATE KEY-----\n",
    });
    let through = |source: Value| {
        json!({
            "type": "impersonated_service_account", "source_credentials": source,
            "service_account_impersonation_url": "URL/v1/projects/-/serviceAccounts/robot:generateAccessToken",
        })
    };
    let mut confused = person.clone();
    confused["token_uri"] = json!("URL/bare-token");
    for (file, expected) in [
        (through(person.to_string().into()), "Google credentials"),
        (through(key.clone()), "no RSA key"),
        (key, "no RSA key"),
        (confused, "invalid type: string,"),
        (person, "has been revoked"),
        (job, "(404"),
    ] {
        let found = sign_in(&file, "", "");
        assert!(found.contains(expected), "{found}");
        assert!(!found.contains("swordfish"), "{found}");
    }
}

#[test]
fn a_workforce_client_gives_its_id_and_secret() {
    let person = json!({
        "type": "external_account_authorized_user", "refresh_token": "person", "token_url": "URL/token-for-client",
        "client_id": "c", "client_secret": "s",
    });
    assert_eq!(sign_in(&person, "", ""), "person");

    let format = json!({ "type": "json", "subject_token_field_name": "id_token" });
    let mut workload = external(json!({ "file": "fresh", "format": format }));
    for name in ["token_url", "client_id", "client_secret"] {
        workload[name] = person[name].clone();
    }
    assert_eq!(sign_in(&workload, "", ""), "kept");
}

#[test]
fn a_certificate_is_shown_in_the_handshake_and_its_chain_is_the_token() {
    let issuer = rcgen::generate_simple_self_signed([]).unwrap().cert;
    let source = json!({ "use_default_certificate_config": true, "trust_chain_path": "chain" });
    let mut file = external(json!({ "certificate": source }));
    file["token_url"] = json!("https://sts.berm.test/token-for-certificate");
    file["subject_token_type"] = json!("urn:ietf:params:oauth:token-type:mtls");
    let variables = "GOOGLE_APPLICATION_CREDENTIALS=file GOOGLE_API_CERTIFICATE_CONFIG=config";
    let found = signer("gcs", "", variables, |folder, _| {
        let paths = json!({ "cert_path": "leaf", "key_path": "key" });
        let config = json!({ "cert_configs": { "workload": paths } });
        folder.write("file", file.to_string());
        folder.write("config", config.to_string());
        folder.write("leaf", CLIENT.cert.pem());
        folder.write("key", CLIENT.signing_key.serialize_pem());
        folder.write("chain", CLIENT.cert.pem() + &issuer.pem());
    });
    let chain = [CLIENT.cert.der(), issuer.der()].map(|der| BASE64_STANDARD.encode(der));
    assert_eq!(found, json!(chain).to_string());
}
