//! The arguments of the `s3` backend, judged by what reaches the emulator.

use super::relay::Relay;
use super::servers::{BUCKET, EMULATOR};
use super::shared_state::{KEYS, Kind, SharedState, fresh};
use crate::folder::{APPLY, Folder, Ran};

const ROLE: &str = "arn:aws:iam::123456789012:role/state";

/// With `extra` in place of the keys, and not yet initialised.
fn without_keys(extra: &str) -> (SharedState, Folder) {
    let mut place = SharedState::new(Kind::LockFile);
    place.arguments = place.arguments.replace(KEYS, "") + extra + "\n";
    let folder = fresh(&(place.block() + "resource \"terraform_data\" \"a\" {}"));
    (place, folder)
}

#[track_caller]
fn assert_sent(relay: &Relay, texts: &[&str]) -> String {
    let sent = relay.sent();
    texts
        .iter()
        .for_each(|text| assert!(sent.contains(text), "{text:?} is not in:\n{sent}"));
    sent
}

/// The key that signed the last request.
fn signer(sent: &str) -> &str {
    sent.rsplit_once("Credential=")
        .unwrap()
        .1
        .split('/')
        .next()
        .unwrap()
}

#[test]
fn a_role_is_assumed_with_all_its_settings() {
    let (place, folder) = without_keys(&format!(
        "{KEYS}sts_region = \"eu-west-1\"\nassume_role = {{ role_arn = \"{ROLE}\", session_name = \"ci\", duration = \"1h30m\", \
         external_id = \"a&b\", source_identity = \"me\", tags = {{ team = \"net\" }}, transitive_tag_keys = [\"team\"], \
         policy_arns = [\"arn:aws:iam::aws:policy/P\"] }}"
    ));
    folder.succeed("init");
    let parameters = [
        "/eu-west-1/sts/",
        "RoleSessionName=ci&DurationSeconds=5400&PolicyArns.member.1.arn=arn",
        "ExternalId=a%26b&SourceIdentity=me&Tags.member.1.Key=team&Tags.member.1.Value=net&TransitiveTagKeys.member.1=team",
    ];
    assert!(signer(&assert_sent(&place.relay, &parameters)).starts_with("ASIA"));
}

#[test]
fn a_web_identity_needs_no_other_credentials() {
    let (place, folder) = without_keys(&format!(
        "assume_role_with_web_identity = {{ role_arn = \"{ROLE}\", web_identity_token_file = \"token\" }}"
    ));
    folder.write("token", "issued\n");
    folder.succeed("init");
    assert!(signer(&assert_sent(&place.relay, &["WebIdentityToken=issued"])).starts_with("ASIA"));

    let (place, folder) = without_keys("");
    folder.write("token", "issued");
    Ran::of(folder.berm("init").envs([
        ("AWS_ROLE_ARN", ROLE),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
    ]))
    .exited(0);
    assert!(signer(&assert_sent(&place.relay, &["WebIdentityToken=issued"])).starts_with("ASIA"));
}

#[test]
fn a_profile_outranks_the_environment_and_may_name_a_role() {
    let (place, folder) = without_keys(
        "profile = \"team\"\nshared_config_files = [\"config\"]\nshared_credentials_files = [\"keys\", \"absent\"]",
    );
    folder.write(
        "keys",
        "[base]\naws_access_key_id = FROMFILE\naws_secret_access_key = s\n",
    );
    folder.write(
        "config",
        format!("[profile team]\nrole_arn = {ROLE}\nsource_profile = base\n"),
    );
    Ran::of(folder.berm("init").envs([
        ("AWS_ACCESS_KEY_ID", "FROMENV"),
        ("AWS_SECRET_ACCESS_KEY", "s"),
    ]))
    .exited(0);
    let sent = assert_sent(&place.relay, &["Credential=FROMFILE/", "Action=AssumeRole"]);
    assert!(signer(&sent).starts_with("ASIA") && !sent.contains("FROMENV"));
}

#[test]
fn a_profile_may_sign_in_by_sso() {
    let (mut place, folder) =
        without_keys("profile = \"team\"\nshared_config_files = [\"config\"]");
    let portal = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let [usual, own] = [place.relay.port, portal.local_addr().unwrap().port()]
        .map(|port| format!("sso = \"http://127.0.0.1:{port}"));
    place.arguments = place.arguments.replace(&usual, &own);
    folder.write("main.tf", place.block());
    std::thread::spawn(move || {
        let (mut client, _) = portal.accept().unwrap();
        let head = std::io::BufRead::lines(std::io::BufReader::new(&client)).map(Result::unwrap);
        assert!(
            head.take_while(|line| !line.is_empty())
                .collect::<String>()
                .contains("bearer_token: signed-in")
        );
        let body = r#"{"roleCredentials":{"accessKeyId":"FROMSSO","secretAccessKey":"s","sessionToken":"t","expiration":4000000000000}}"#;
        std::io::Write::write_fmt(
            &mut client,
            format_args!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        )
    });
    let session =
        "[sso-session work]\nsso_region = us-east-1\nsso_start_url = http://localhost/start\n";
    folder.write(
        "config",
        format!("[profile team]\nsso_session = work\nsso_account_id = 123456789012\nsso_role_name = r\n{session}"),
    );
    // The file's name is the SHA-1 of the session's.
    let token = r#"{"accessToken":"signed-in","expiresAt":"2099-01-01T00:00:00Z"}"#;
    folder.write(
        ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json",
        token,
    );
    Ran::of(folder.berm("init").env("HOME", folder.path(""))).exited(0);
    assert_eq!(signer(&place.relay.sent()), "FROMSSO");
}

#[test]
fn the_wrong_account_is_refused_before_the_state_is_touched() {
    for (rule, is_allowed) in [
        ("allowed_account_ids = [\"123456789012\"]", true),
        ("allowed_account_ids = [\"111111111111\"]", false),
        ("forbidden_account_ids = [\"111111111111\"]", true),
        ("forbidden_account_ids = [123456789012]", false),
    ] {
        let (place, folder) = without_keys(&format!("{KEYS}{rule}"));
        let ran = Ran::of(&mut folder.berm("init")).exited(i32::from(!is_allowed));
        assert_eq!(
            (
                place.relay.sent().contains("GET /"),
                ran.text().contains("123456789012")
            ),
            (is_allowed, !is_allowed)
        );
    }
}

#[test]
fn the_state_and_its_lock_are_written_with_the_encryption_asked_for() {
    let customer = "sse_customer_key = \"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\"";
    for (arguments, header) in [
        ("", "encryption: AES256"),
        (
            "kms_key_id = \"alias/state\"",
            "encryption: aws:kms\r\nx-amz-server-side-encryption-aws-kms-key-id: alias/state",
        ),
        (
            customer,
            "encryption-customer-key-md5: cLyPS3KoaSFGi/joRB3OUQ==",
        ),
    ] {
        let (place, folder) = without_keys(&format!(
            "{KEYS}encrypt = true\nacl = \"private\"\n{arguments}"
        ));
        folder.succeed("init");
        folder.succeed(APPLY);
        let sent = place.relay.sent();
        let writes: Vec<_> = sent
            .split("PUT /")
            .skip(1)
            .map(|rest| rest.split("\r\n\r\n").next().unwrap())
            .collect();
        assert!(
            writes.len() >= 2
                && writes
                    .iter()
                    .all(|head| head.contains(header) && head.contains("acl: private")),
            "{sent}"
        );
    }
    without_keys(&format!("{KEYS}kms_key_id = \"k\""))
        .1
        .succeed("init")
        .says("do nothing without `encrypt = true`");
}

#[test]
fn requests_go_through_the_proxy() {
    let proxy = Relay::to(EMULATOR.port);
    let skips = [
        "credentials_validation",
        "region_validation",
        "requesting_account_id",
        "s3_checksum",
        "metadata_api_check",
    ];
    let skips = skips.map(|name| format!("skip_{name} = true\n")).concat();
    let (place, folder) = without_keys(&format!(
        "{KEYS}{skips}use_path_style = true\nretry_mode = \"adaptive\""
    ));
    folder.write(
        "main.tf",
        place.block().replace("127.0.0.1", "localhost.localhost"),
    );
    folder.succeed(&format!(
        "init -backend-config=http_proxy=http://127.0.0.1:{} -backend-config=no_proxy=",
        proxy.port
    ));
    assert_sent(&proxy, &["CONNECT localhost.localhost:", "GET /states/"]);
}

#[test]
fn an_object_that_dynamodb_does_not_expect_is_not_used() {
    let place = SharedState::new(Kind::DynamoDb);
    let folder = place.checkout("resource \"terraform_data\" \"a\" {}");
    folder.succeed(APPLY);
    EMULATOR.put(
        &format!("{BUCKET}/{}", place.name),
        br#"{"version":4,"serial":0,"lineage":"old"}"#,
    );
    folder.fail("plan").says("does not have the digest");
}

#[test]
fn a_module_comes_from_a_bucket() {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive
        .start_file("inner/main.tf", zip::write::SimpleFileOptions::default())
        .unwrap();
    std::io::Write::write_all(&mut archive, b"output \"size\" { value = 42 }").unwrap();
    EMULATOR.put(
        &format!("{BUCKET}/module.zip"),
        &archive.finish().unwrap().into_inner(),
    );
    let source = format!(
        "s3::http://127.0.0.1:{}/{BUCKET}/module.zip//inner",
        EMULATOR.port
    );
    let folder = fresh(&format!(
        "module \"m\" {{ source = \"{source}\" }}\noutput \"size\" {{ value = module.m.size }}"
    ));
    folder.fail("init").says("AWS credentials");
    Ran::of(folder.berm("init").envs([
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]))
    .exited(0);
    folder.succeed(APPLY).says("size = 42");
}
