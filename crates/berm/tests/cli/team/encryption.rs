//! State and plan encryption. OpenTofu 1.11.5 made the fixture.

use super::servers::EMULATOR;
use super::shared_state::{
    KEYS, Kind, SharedState, apply_until, aws_access, fresh, held, initialised, release,
};
use crate::folder::{APPLY, Folder, Ran, wait_for};

const SECRET: &str = "swordfish";
const RESOURCES: &str = r#"
resource "terraform_data" "a" { input = join("", ["sword", "fish"]) }
output "word" { value = terraform_data.a.output }
"#;
const BY_TOFU: &str = include_str!("../../fixtures/encrypted/terraform.tfstate");
const BY_TOFU_CONFIGURATION: &str = include_str!("../../fixtures/encrypted/main.tf");

/// A passphrase, and the method `method.aes_gcm.NAME` with it.
fn method(name: &str) -> String {
    format!(
        "key_provider \"pbkdf2\" \"{name}\" {{\npassphrase = \"a long passphrase, {name}\"\niterations = 200000\nhash_function = \"sha256\"\n}}\n\
         method \"aes_gcm\" \"{name}\" {{ keys = key_provider.pbkdf2.{name} }}\n"
    )
}

/// The same with a new key in KMS, which is quicker.
fn kms_method(name: &str) -> String {
    let key = &EMULATOR.call("kms", "TrentService.CreateKey", &serde_json::json!({}))["KeyMetadata"]
        ["KeyId"];
    format!(
        "key_provider \"aws_kms\" \"{name}\" {{\nkms_key_id = {key}\nkey_spec = \"AES_256\"\n{KEYS}{}}}\n\
         method \"aes_gcm\" \"{name}\" {{ keys = key_provider.aws_kms.{name} }}\n",
        aws_access(EMULATOR.port)
    )
}

fn block(body: &str) -> String {
    format!("terraform {{\nencryption {{\nmethod \"unencrypted\" \"none\" {{}}\n{body}\n}}\n}}\n")
}

fn target(name: &str, method: &str, fallback: Option<&str>) -> String {
    let fallback = fallback
        .map(|method| format!("fallback {{ method = method.{method} }}\n"))
        .unwrap_or_default();
    format!("{name} {{\nmethod = method.{method}\n{fallback}}}\n")
}

fn encrypted() -> String {
    block(
        &(kms_method("a")
            + &target("state", "aes_gcm.a", None)
            + &target("plan", "aes_gcm.a", None)),
    )
}

#[track_caller]
fn assert_no_plaintext(folder: &Folder) {
    for path in folder
        .files()
        .iter()
        .filter(|path| path.extension().is_none_or(|extension| extension != "tf"))
    {
        let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        assert!(
            !text.contains(SECRET) && !text.contains("terraform_data"),
            "{}",
            path.display()
        );
    }
}

#[test]
fn a_state_that_opentofu_encrypted_is_read_and_written() {
    let folder = fresh(BY_TOFU_CONFIGURATION);
    folder.write("terraform.tfstate", format!("\u{feff}{BY_TOFU}\r\n"));
    folder
        .fail("state list")
        .says("var.passphrase needs a value");
    folder
        .fail("state list -var passphrase=not-the-right-passphrase")
        .says("is the wrong one");
    folder.succeed("taint -var passphrase=correct-horse-battery-staple terraform_data.a");
    assert_no_plaintext(&folder);
    let written: serde_json::Value =
        serde_json::from_str(&folder.read("terraform.tfstate")).unwrap();
    assert!(written["serial"] == 2 && written["meta"]["inner"].is_string());
    Ran::of(
        folder
            .berm("output word")
            .env("TF_VAR_passphrase", "correct-horse-battery-staple"),
    )
    .says(SECRET);
}

#[test]
fn an_encrypted_state_without_a_block_is_left_alone() {
    let folder = fresh(RESOURCES);
    folder.write("terraform.tfstate", BY_TOFU);
    for line in [
        "init",
        APPLY,
        "state list",
        "state push -force terraform.tfstate",
    ] {
        folder
            .fail(line)
            .says("it is encrypted, and neither an encryption block nor TF_ENCRYPTION");
    }
    assert_eq!(folder.read("terraform.tfstate"), BY_TOFU);
}

#[test]
fn a_killed_run_leaves_no_plaintext_and_is_recovered() {
    let folder = initialised(&(RESOURCES.to_owned() + &held("late", "terraform_data.a")));
    let encryption = encrypted();
    folder.write("encryption.tf", &encryption);
    // The state file cannot be replaced, so the results are in the journal alone.
    folder.write("terraform.tfstate.pending.draft/obstacle", "");
    let mut berm = apply_until(&folder, &["late"]);
    berm.kill().unwrap();
    berm.wait().unwrap();
    release(&folder, "late");
    std::fs::remove_dir_all(folder.path("terraform.tfstate.pending.draft")).unwrap();
    assert_no_plaintext(&folder);
    folder.write("encryption.tf", "");
    folder.fail(APPLY).says("it is encrypted");
    folder.write("encryption.tf", encryption);
    folder
        .succeed(APPLY)
        .says("recovered from the journal")
        .says("1 added, 0 changed, 1 destroyed");
    folder.succeed("state rm terraform_data.a");
    folder.succeed("state restore 1");
    folder.succeed("state list").says("terraform_data.a");
    assert_no_plaintext(&folder);
}

#[test]
fn errored_tfstate_is_encrypted() {
    let folder = initialised(&(encrypted() + RESOURCES));
    folder.write("terraform.tfstate.pending.draft/obstacle", "");
    folder.fail(APPLY).says("errored.tfstate");
    assert_no_plaintext(&folder);
    folder.succeed("show errored.tfstate").says(SECRET);
}

#[test]
fn the_state_that_a_killed_test_leaves_is_encrypted() {
    let folder = initialised(&(encrypted() + RESOURCES + &held("late", "terraform_data.a")));
    folder.write("main.tftest.hcl", "run \"a\" {}");
    folder.write("late.hold", "");
    let mut berm = folder.berm("test").spawn().unwrap();
    wait_for(|| folder.path("late.began").exists().then_some(()));
    berm.kill().unwrap();
    berm.wait().unwrap();
    release(&folder, "late");
    assert_no_plaintext(&folder);
    folder.succeed("test").says("that no test has destroyed");
}

#[cfg(target_os = "linux")] // Only there can one process set the limits of another.
#[test]
fn the_emergency_copy_is_encrypted_and_can_be_pushed() {
    let large = r#"
        resource "terraform_data" "b" {
          input = "${terraform_data.a.output}${format("%9000s", "")}"
          provisioner "local-exec" { command = "true" }
        }
    "#;
    let folder =
        initialised(&(encrypted() + RESOURCES + large + &held("late", "terraform_data.b")));
    let spare = fresh("");
    folder.write("terraform.tfstate.pending.draft/obstacle", "");
    folder.write("errored.tfstate/obstacle", "");
    folder.write("late.hold", "");
    let berm = folder
        .berm(APPLY)
        .env("TMPDIR", spare.path(""))
        .spawn()
        .unwrap();
    wait_for(|| folder.path("late.began").exists().then_some(()));
    // The journal may grow no further. The copy is shorter, since the journal has b before and after its provisioner.
    let length = folder
        .path("terraform.tfstate.journal")
        .metadata()
        .unwrap()
        .len();
    let limit = libc::rlimit {
        rlim_cur: length,
        rlim_max: length,
    };
    // SAFETY: `limit` outlives the call, and the old limit is not asked for.
    assert_eq!(
        unsafe {
            libc::prlimit(
                berm.id() as i32,
                libc::RLIMIT_FSIZE,
                &limit,
                std::ptr::null_mut(),
            )
        },
        0
    );
    release(&folder, "late");
    Ran::after(berm).exited(1).says("The whole state is in");
    assert_no_plaintext(&spare);
    std::fs::remove_dir_all(folder.path("terraform.tfstate.pending.draft")).unwrap();
    let copy = spare
        .files()
        .into_iter()
        .find(|path| !path.ends_with("main.tf"))
        .unwrap();
    folder.succeed(&format!("state push -force {}", copy.display()));
    folder.succeed("plan -detailed-exitcode");
}

#[test]
fn fallbacks_turn_encryption_on_change_the_key_and_turn_it_off() {
    let folder = initialised(RESOURCES);
    for line in [APPLY, "taint terraform_data.a", APPLY] {
        folder.succeed(line);
    }
    let methods = kms_method("a") + &kms_method("b");
    let set = |method, fallback| {
        folder.write(
            "encryption.tf",
            block(&(methods.clone() + &target("state", method, fallback))),
        )
    };
    set("aes_gcm.a", None);
    folder.fail(APPLY).says("it is not encrypted");
    for (method, former) in [
        ("aes_gcm.a", "unencrypted.none"),
        ("aes_gcm.b", "aes_gcm.a"),
    ] {
        set(method, Some(former));
        folder.succeed(APPLY).says("0 added");
        assert_no_plaintext(&folder);
        set(method, None);
        folder.succeed("state restore 1");
    }
    set("aes_gcm.a", None);
    folder
        .fail("plan")
        .says("its key is from \"key_provider.aws_kms.b\"");
    set("unencrypted.none", Some("aes_gcm.b"));
    folder.succeed(APPLY);
    assert!(folder.read("terraform.tfstate").contains(SECRET));
}

#[test]
fn a_saved_plan_is_encrypted_and_one_in_the_clear_is_refused() {
    let folder = initialised(RESOURCES);
    folder.succeed("plan -out=plan");
    folder.write("encryption.tf", encrypted());
    folder.fail("apply plan").says("it is not encrypted");
    folder.succeed("plan -out=plan");
    assert_no_plaintext(&folder);
    folder.succeed("apply plan").says("1 added");
    assert_no_plaintext(&folder);
}

#[test]
fn no_backend_is_sent_plaintext() {
    for kind in [Kind::DynamoDb, Kind::Postgres, Kind::Http] {
        let place = SharedState::new(kind);
        let folder = place.checkout(&(encrypted() + RESOURCES));
        for line in [
            "plan",
            APPLY,
            "plan -detailed-exitcode",
            "workspace new blue",
            APPLY,
        ] {
            if kind != Kind::Http || !line.starts_with("workspace") {
                folder.succeed(line);
            }
        }
        let sent = place.relay.sent();
        assert!(
            sent.contains("encrypted_data") && !sent.contains("resources"),
            "{sent}"
        );
        assert_no_plaintext(&folder);
    }
}

#[test]
fn the_variable_completes_an_enforced_block_and_is_never_quoted() {
    let folder = fresh(&(block("state { enforced = true }") + RESOURCES));
    folder
        .fail(APPLY)
        .says("Encryption of the state is enforced");
    let with = |text: &str, line| Ran::of(folder.berm(line).env("TF_ENCRYPTION", text));
    with(
        &(method("a") + &target("state", "aes_gcm.a", Some("unencrypted.none"))),
        APPLY,
    )
    .exited(1)
    .says("is enforced");
    with(&(method("a") + &target("state", "aes_gcm.a", None)), APPLY).exited(0);
    assert_no_plaintext(&folder);
    let json = r#"{"key_provider": {"pbkdf2": {"a": {"passphrase": "a long passphrase, a"}}},
        "method": {"aes_gcm": {"a": {"keys": "${key_provider.pbkdf2.a}"}}}, "state": {"method": "method.aes_gcm.a"}}"#;
    with(json, "output word").exited(0).says(SECRET);
    for broken in [
        json.replace("\"}}},", "\", \"colour\": 1}}},"),
        json.replace("\"}}},", "\" !"),
    ] {
        assert!(
            !with(&broken, "output")
                .exited(1)
                .says("In TF_ENCRYPTION line")
                .text()
                .contains("long passphrase")
        );
    }
}

#[test]
fn a_data_source_reads_an_encrypted_state() {
    let methods = kms_method("a");
    let producer = fresh(RESOURCES);
    producer.write(
        "encryption.tf",
        block(&(methods.clone() + &target("state", "aes_gcm.a", None))),
    );
    producer.succeed(APPLY);
    let reader = fresh(&format!(
        "data \"terraform_remote_state\" \"other\" {{\nbackend = \"local\"\nconfig = {{ path = {:?} }}\n}}\n\
         output \"seen\" {{ value = data.terraform_remote_state.other.outputs.word }}",
        producer.path("terraform.tfstate")
    ));
    reader.fail("plan").says("it is encrypted");
    for name in ["default", "remote_state_data_source \"other\""] {
        reader.write(
            "encryption.tf",
            block(&format!(
                "{methods}remote_state_data_sources {{\n{}}}",
                target(name, "aes_gcm.a", None)
            )),
        );
        reader.succeed("plan").says(SECRET);
    }
    let expression = "data.terraform_remote_state.other.outputs.word";
    reader.write("question", expression);
    let question = std::fs::File::open(reader.path("question")).unwrap();
    Ran::of(reader.berm("console -plan").stdin(question))
        .exited(0)
        .says(SECRET);
    reader.write(
        "main.tftest.hcl",
        format!("run \"read\" {{\nassert {{\ncondition = {expression} == {SECRET:?}\nerror_message = \"no\"\n}}\n}}"),
    );
    reader.succeed("test").says("1 passed");
    // Whoever can write the other state must not be able to forge it by leaving it in the clear.
    producer.write(
        "terraform.tfstate",
        r#"{"version":4,"serial":1,"lineage":"a"}"#,
    );
    reader.fail("plan").says("it is not encrypted");
    reader.fail("test").says("it is not encrypted");
    let keyless = target("default", "aes_gcm.absent", None);
    reader.write(
        "encryption.tf",
        block(&format!("remote_state_data_sources {{\n{keyless}}}")),
    );
    reader.fail("test").says("the keys to other states");
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    let state = target("state", "aes_gcm.a", None);
    for (body, why) in [
        (
            "key_provider \"gcp_kms\" \"a\" {}".to_owned(),
            "no \"gcp_kms\" key provider",
        ),
        (
            "method \"external\" \"a\" {}".to_owned(),
            "no \"external\" encryption method",
        ),
        (state.clone(), "method.aes_gcm.a is not declared"),
        (
            method("a").replace("a long passphrase", "") + &state,
            "at least 16 characters",
        ),
        (
            method("a").replace("200000", "1000") + &state,
            "at least 200000",
        ),
        (
            method("a").replace("iterations = 200000", "key_length = 20") + &state,
            "16, 24 or 32",
        ),
        (
            method("a").replace(
                "passphrase = \"a long passphrase, a\"",
                "chain = key_provider.pbkdf2.a",
            ) + &state,
            "in a circle",
        ),
    ] {
        fresh(&block(&body)).fail("init").says(why).says("main.tf:");
    }
}

#[test]
fn an_error_that_hides_the_block_lets_nothing_be_written() {
    let folder = fresh(&(block(&(method("a") + &target("state", "aes_gcm.a", None))) + "broken {"));
    folder.write(
        "plain.json",
        r#"{"version": 4, "serial": 1, "lineage": "a"}"#,
    );
    folder.fail("state push plain.json");
    assert!(!folder.path("terraform.tfstate").exists());
}
