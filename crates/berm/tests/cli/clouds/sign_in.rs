//! Each way to sign in. A token here is named after what it was given for, so the storage sees the whole chain.

use super::server::{Request, Response, Server};
use super::{azure, gcs};
use crate::folder::{Folder, Ran};
use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

pub static ACCOUNT_KEY: LazyLock<rcgen::KeyPair> =
    LazyLock::new(|| rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap());

fn token(name: String) -> Response {
    let kind = "urn:ietf:params:oauth:token-type:access_token";
    Response::json(
        200,
        json!({ "access_token": name, "expires_in": 3600, "token_type": "Bearer", "issued_token_type": kind }),
    )
}

fn caller(request: &Request) -> &str {
    request
        .header("authorization")
        .trim_start_matches("Bearer ")
}

/// The head and the claims of a JSON web token that the account's key has signed.
pub fn verified(assertion: &str) -> [Value; 2] {
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, ACCOUNT_KEY.public_key_raw());
    key.verify(signed.as_bytes(), &decode(signature)).unwrap();
    let (head, claims) = signed.split_once('.').unwrap();
    [head, claims].map(|part| serde_json::from_slice(&decode(part)).unwrap())
}

fn answer(request: &Request, seen: &Mutex<Option<String>>) -> Response {
    let field = |name| request.field(name);
    let see = |what: &str| *seen.lock().unwrap() = Some(what.to_owned());
    match request.path().as_str() {
        "/metadata/endpoints" => azure::description(),
        _ if field("client_secret") == "wrong" => {
            Response::json(401, json!({ "error_description": "The secret is wrong" }))
        }
        "/tenant/oauth2/v2.0/token" => token(format!(
            "{}:{}{}",
            field("client_id"),
            field("client_secret"),
            field("client_assertion")
        )),
        "/managed-identity" if request.header("metadata") == "true" => {
            // Only this service writes the number as a string.
            let name = format!("machine:{}", field("resource"));
            Response::json(200, json!({ "access_token": name, "expires_in": "3600" }))
        }
        "/github" if !field("audience").is_empty() => Response::json(
            200,
            json!({ "value": format!("github-{}", caller(request)) }),
        ),
        "/pipelines" if request.method == "POST" => {
            Response::json(200, json!({ "oidcToken": field("serviceConnectionId") }))
        }
        "/subscriptions/sub/resourceGroups/group/providers/Microsoft.Storage/storageAccounts/acme/listKeys"
            if caller(request) == "app:secret" =>
        {
            Response::json(200, json!({ "keys": [{ "value": azure::KEY }] }))
        }
        path if path.starts_with("/states/") => {
            see(&(caller(request)
                .split("acme:")
                .next()
                .unwrap()
                .trim()
                .to_owned()
                + &field("sig")));
            Response::json(404, json!({})).with("x-ms-error-code", "BlobNotFound")
        }
        "/token" if field("refresh_token") == "revoked" => Response::json(
            400,
            json!({ "error_description": "Token has been revoked" }),
        ),
        "/token" if !field("assertion").is_empty() => {
            let [_, claims] = verified(&field("assertion"));
            token(claims["iss"].as_str().unwrap().to_owned())
        }
        "/bare-token" => Response::json(200, json!("swordfish")),
        "/endless-token" => Response::json(
            200,
            json!({ "access_token": "endless", "expires_in": 1_u64 << 50 }),
        ),
        "/token-for-client" if request.header("authorization") == "Basic Yzpz" => {
            token(field("refresh_token") + &field("subject_token"))
        }
        "/token-for-certificate" if request.has_certificate => token(field("subject_token")),
        path if path.starts_with("/aws/") => super::federation::aws_metadata(request),
        "/token" => token(field("refresh_token") + &field("subject_token")),
        "/computeMetadata/v1/instance/service-accounts/default/token"
            if request.header("metadata-flavor") == "Google" =>
        {
            token("machine".to_owned()).with("metadata-flavor", "Google")
        }
        path if path.ends_with(":generateAccessToken") => {
            let account = path
                .trim_end_matches(":generateAccessToken")
                .rsplit('/')
                .next()
                .unwrap();
            let life = field("lifetime").replace("3600s", "");
            Response::json(
                200,
                json!({ "accessToken": format!("{account}{life}.by.{}", caller(request)), "expireTime": "2099-01-01T00:00:00Z" }),
            )
        }
        path if path.starts_with("/storage/") => {
            see(caller(request));
            gcs::Bucket::default().answer(request)
        }
        _ => Response::json(404, json!({})),
    }
}

/// Who reaches the storage in `init`, or else the error. `variables` are `NAME=VALUE` with spaces between.
pub fn signer(
    kind: &str,
    arguments: &str,
    variables: &str,
    prepare: impl Fn(&Folder, &str),
) -> String {
    let seen = Arc::new(Mutex::new(None));
    let server = Server::start({
        let seen = seen.clone();
        move |request| answer(request, &seen)
    });
    let url = format!("http://{}", server.address);
    let place = if kind == "gcs" {
        gcs::arguments(&server)
    } else {
        azure::arguments(&server)
    };
    let folder = server.folder(kind, &(place + &arguments.replace(';', "\n")), "");
    prepare(&folder, &url);
    let variables = variables.replace("URL/", &format!("{url}/"));
    let mut init = folder.berm("init");
    init.env("PATH", folder.path("bin"))
        .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
    let ran = Ran::of(
        init.env("TF_LOG", "trace")
            .env("TF_LOG_PATH", folder.path("log")),
    );
    // The libraries' own lines could hold whole requests.
    for line in std::fs::read_to_string(folder.path("log")).unwrap().lines() {
        assert!(line.contains(" berm") && !line.contains("sig="), "{line}");
    }
    if ran.code == Some(0) {
        seen.lock().unwrap().take().unwrap()
    } else {
        ran.text()
    }
}

#[test]
fn azure_takes_the_first_way_that_is_set_up_and_no_other() {
    let prepare = |folder: &Folder, _: &str| {
        folder.write("jwt", "federated\n");
        folder.write(
            "bin/az",
            r#"#!/bin/sh
echo '{"accessToken": "cli:'$6'", "tokenType": "Bearer", "expires_on": 4000000000}'"#,
        );
        folder.set_mode("bin/az", 0o755);
    };
    let app = "ARM_TENANT_ID=tenant ARM_CLIENT_ID=app ARM_USE_AZUREAD=true";
    for (arguments, variables, expected) in [
        (
            "sas_token = \"?sv=1&sig=sig%2Bned%3D\"",
            "ARM_CLIENT_SECRET=secret",
            "sig+ned=",
        ),
        ("use_msi = true", "ARM_CLIENT_SECRET=secret", "app:secret"),
        (
            "use_msi = true",
            "ARM_CLIENT_SECRET=wrong",
            "The secret is wrong",
        ),
        (
            "use_azuread_auth = false;resource_group_name = \"group\";subscription_id = \"sub\"",
            "ARM_CLIENT_SECRET=secret",
            "SharedKey",
        ),
        (
            "use_azuread_auth = false",
            "ARM_CLIENT_SECRET=secret",
            "resource_group_name is not set",
        ),
        (
            "use_oidc = true;oidc_token_file_path = \"jwt\"",
            "",
            "app:federated",
        ),
        (
            "use_aks_workload_identity = true",
            "AZURE_FEDERATED_TOKEN_FILE=jwt",
            "app:federated",
        ),
        (
            "use_oidc = true",
            "ACTIONS_ID_TOKEN_REQUEST_URL=URL/github?a=1 ACTIONS_ID_TOKEN_REQUEST_TOKEN=job",
            "app:github-job",
        ),
        (
            "use_oidc = true;ado_pipeline_service_connection_id = \"link\"",
            "SYSTEM_OIDCREQUESTURI=URL/pipelines SYSTEM_ACCESSTOKEN=job",
            "app:link",
        ),
        (
            "use_msi = true;oidc_token = \"unused\"",
            "",
            "machine:https://storage.azure.com",
        ),
        (
            "use_msi = true",
            "ARM_MSI_ENDPOINT=URL/endless-token",
            "endless",
        ),
        ("", "", "cli:https://storage.azure.com/.default"),
        ("use_cli = false", "", "no credentials are given"),
        (
            "client_certificate_path = \"absent.pfx\"",
            "ARM_CLIENT_SECRET=secret",
            "Could not read absent.pfx",
        ),
    ] {
        let found = signer("azurerm", arguments, &format!("{app} {variables}"), prepare);
        assert!(
            found == expected || (expected.contains(' ') && found.contains(expected)),
            "{arguments} | {variables}: {found}"
        );
    }
}

#[test]
fn google_takes_the_first_source_that_is_set_and_no_other() {
    let prepare = |folder: &Folder, url: &str| {
        let token_url = format!("{url}/token");
        let impersonation = format!("{url}/v1/serviceAccounts/robot:generateAccessToken");
        let account = json!({ "type": "service_account", "client_email": "account", "private_key": ACCOUNT_KEY.serialize_pem(), "token_uri": token_url });
        let person = json!({ "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "person", "token_uri": token_url });
        let external = |source: Value| {
            json!({
                "type": "external_account", "audience": "a", "subject_token_type": "t", "token_url": token_url,
                "credential_source": source, "service_account_impersonation_url": impersonation,
            })
        };
        let format = json!({ "type": "json", "subject_token_field_name": "value" });
        let job = json!({ "url": format!("{url}/github?audience=a"), "headers": { "Authorization": "Bearer job" }, "format": format });
        let through = json!({ "type": "impersonated_service_account", "source_credentials": person, "service_account_impersonation_url": impersonation });
        for (name, content) in [
            ("account", account),
            (
                "user/.config/gcloud/application_default_credentials.json",
                person,
            ),
            ("job", external(job)),
            ("pod", external(json!({ "file": "jwt" }))),
            ("through", through),
        ] {
            folder.write(name, content.to_string());
        }
        folder.write("jwt", "pod\n");
    };
    for (arguments, variables, expected) in [
        (
            "access_token = \"given\"",
            "GOOGLE_CREDENTIALS=account",
            "given",
        ),
        (
            "",
            "GOOGLE_CREDENTIALS=account GOOGLE_APPLICATION_CREDENTIALS=pod",
            "account",
        ),
        (
            "credentials = \"absent\"",
            "HOME=user",
            "neither JSON nor a file",
        ),
        (
            "",
            "GOOGLE_APPLICATION_CREDENTIALS=pod HOME=user",
            "robot.by.pod",
        ),
        (
            "",
            "GOOGLE_APPLICATION_CREDENTIALS=job",
            "robot.by.github-job",
        ),
        (
            "",
            "GOOGLE_APPLICATION_CREDENTIALS=through",
            "robot.by.person",
        ),
        ("", "HOME=user", "person"),
        ("", "", "machine"),
        (
            "impersonate_service_account = \"deployer\"",
            "",
            "deployer.by.machine",
        ),
    ] {
        let found = signer("gcs", arguments, variables, prepare);
        assert!(
            found == expected || (expected.contains(' ') && found.contains(expected)),
            "{arguments} | {variables}: {found}"
        );
    }
}

#[test]
fn a_key_as_google_issues_it_signs_its_own_token() {
    let key = json!({
        "type": "service_account", "project_id": "p", "private_key_id": "first", "client_email": "account",
        "private_key": ACCOUNT_KEY.serialize_pem(), "token_uri": "https://oauth2.googleapis.com/token",
    });
    let found = signer("gcs", "credentials = \"key\"", "", |folder, _| {
        folder.write("key", key.to_string());
    });
    let [head, claims] = verified(&found);
    assert_eq!(head["kid"], "first");
    assert_eq!(claims["iss"], "account");
    assert_eq!(
        claims["scope"],
        "https://www.googleapis.com/auth/devstorage.read_write"
    );
}

#[test]
fn a_metadata_service_that_is_not_ready_is_asked_again() {
    let is_ready = AtomicBool::new(false);
    let server = Server::start(move |request| {
        if is_ready.swap(true, Ordering::SeqCst) {
            answer(request, &Mutex::default())
        } else {
            Response::json(503, json!({}))
        }
    });
    let folder = server.folder("gcs", &gcs::arguments(&server), "");
    folder.succeed("init");
}

fn token_that_lasts(seconds: Value) -> Response {
    Response::json(
        200,
        json!({ "access_token": "a", "token_type": "Bearer", "expires_in": seconds }),
    )
}

fn azure_application(server: &Server) -> String {
    azure::arguments(server)
        + "use_azuread_auth = true\ntenant_id = \"tenant\"\nclient_id = \"app\"\nclient_secret = \"secret\"\n"
}

#[test]
fn azure_refuses_a_token_with_an_absurd_lifetime() {
    for seconds in [i64::MAX, 1 << 50, i64::MIN] {
        let server = Server::start(move |request| match request.path().as_str() {
            "/tenant/oauth2/v2.0/token" => token_that_lasts(json!(seconds)),
            _ => answer(request, &Mutex::default()),
        });
        server
            .folder("azurerm", &azure_application(&server), "")
            .fail("init")
            .says("its expires_in is no number of seconds");
    }
}

#[test]
fn an_absurd_lifetime_of_a_google_token_is_an_error_that_leaves_no_lock() {
    let bucket = Mutex::new(gcs::Bucket::default());
    let has_locked = AtomicBool::new(false);
    let is_stale = AtomicBool::new(false);
    let is_absurd = AtomicBool::new(false);
    let server = Server::start(move |request| {
        if request.path() == "/token" {
            if is_absurd.swap(false, Ordering::SeqCst) {
                return token_that_lasts(json!(u64::MAX));
            }
            return token_that_lasts(json!(3600));
        }
        // The request after the first lock is refused, so berm signs in again while it holds that lock.
        if is_stale.swap(false, Ordering::SeqCst) {
            is_absurd.store(true, Ordering::SeqCst);
            return Response::json(401, json!({}));
        }
        if request.method == "POST" && !has_locked.swap(true, Ordering::SeqCst) {
            is_stale.store(true, Ordering::SeqCst);
        }
        bucket.lock().unwrap().answer(request)
    });
    let person = json!({
        "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
        "token_uri": format!("http://{}/token", server.address),
    });
    let checkout = || {
        let arguments = gcs::arguments(&server) + "credentials = \"person\"";
        let folder = server.folder("gcs", &arguments, "output \"a\" { value = 1 }");
        folder.write("person", person.to_string());
        folder.succeed("init");
        folder
    };
    checkout().fail("plan").says("expires_in is absurdly large");
    // In another folder, since the first would release its own lock.
    checkout().succeed("plan");
}
