//! Runs real plugins, which `cargo xtask test` installs. None is asked for anything that needs a network.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berm_address::{Mode, ProviderSource};
use berm_cache::Cache;
use berm_value::{Marks, Value, json};
use tempfile::TempDir;

use super::*;
use crate::*;

fn source(name: &str) -> ProviderSource {
    ProviderSource::implied(name)
}

/// The one file under the provider's folders for version and platform.
fn binary(name: &str) -> PathBuf {
    let mirror = PathBuf::from(std::env::var_os("BERM_TEST_TOOLS").unwrap()).join("env/plugins");
    let only = |folder: PathBuf| {
        folder
            .read_dir()
            .expect("run `cargo xtask test`")
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    only(only(only(mirror.join(source(name).to_string()))))
}

fn catalog_of(name: &str, binary: PathBuf) -> Catalog {
    Catalog::from_origins(
        [(source(name), Origin::Binary(binary))].into(),
        &Cache::default(),
        None,
    )
}

fn catalog(name: &str) -> Catalog {
    catalog_of(name, binary(name))
}

fn script(body: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plugin");
    // Another thread's fork could inherit a descriptor opened here, and running the script would then fail.
    let mut writer = std::process::Command::new("sh");
    writer
        .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""])
        .arg(&path)
        .arg(body)
        .status()
        .unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    (folder, path)
}

async fn config(catalog: &Catalog, mode: Mode, type_name: &str, text: &str) -> Value {
    let schemas = catalog
        .schemas(&source(type_name.split('_').next().unwrap()))
        .await
        .unwrap();
    schemas
        .resource(mode, type_name)
        .unwrap()
        .block
        .coerce(&json::decode_implied(text).unwrap())
        .unwrap()
}

async fn configured(catalog: &Catalog, name: &str) -> std::sync::Arc<dyn Provider> {
    let provider = catalog.start(&source(name));
    let empty = catalog
        .schemas(&source(name))
        .await
        .unwrap()
        .provider()
        .empty_value();
    assert_eq!(provider.validate_provider(&empty).await, []);
    assert_eq!(provider.configure(&empty).await, []);
    provider
}

fn value<T>(reply: Reply<T>) -> T {
    reply
        .value
        .unwrap_or_else(|| panic!("{:?}", reply.diagnostics))
}

async fn create(provider: &dyn Provider, type_name: &str, config: &Value) -> Reply<Applied> {
    let prior = RemoteObject::new(Value::null(config.ty()));
    let planned = value(
        provider
            .plan(PlanRequest {
                type_name,
                prior: &prior,
                proposed: config,
                config,
                meta: None,
            })
            .await,
    );
    provider
        .apply(ApplyRequest {
            type_name,
            prior: &prior.value,
            planned: &planned.object,
            config,
            meta: None,
        })
        .await
}

#[tokio::test]
async fn a_resource_goes_through_its_whole_life() {
    let catalog = catalog("random");
    let type_name = "random_string";
    let provider = configured(&catalog, "random").await;
    let bad = config(&catalog, Mode::Managed, type_name, r#"{"length": 0}"#).await;
    let complaints = provider
        .validate_resource(Mode::Managed, type_name, &bad)
        .await;
    assert_eq!(complaints[0].path.as_ref().unwrap().to_string(), ".length");

    let good = config(&catalog, Mode::Managed, type_name, r#"{"length": 5}"#)
        .await
        .with_marks(Marks::SENSITIVE);
    let made = value(create(&*provider, type_name, &good).await).object;
    assert_eq!(made.value.get("result").unwrap().as_str().unwrap().len(), 5);
    assert_eq!(value(provider.read(type_name, &made, None).await), made);

    let stored = json::encode(&made.value, &made.value.ty()).unwrap();
    assert_eq!(
        value(
            provider
                .upgrade_state(type_name, 2, RawState::Json(&stored))
                .await
        ),
        made.value
    );
    let newer = provider
        .upgrade_state(type_name, 99, RawState::Json(&stored))
        .await;
    assert!(newer.diagnostics[0].detail.contains("99"));

    let request = PlanRequest {
        type_name,
        prior: &made,
        proposed: &bad,
        config: &bad,
        meta: None,
    };
    assert!(
        value(provider.plan(request).await)
            .requires_replace
            .iter()
            .any(|path| path.to_string() == ".length")
    );
    let imported = value(provider.import(type_name, ImportTarget::Id("abc")).await);
    assert_eq!(
        imported[0].object.value.get("length"),
        Some(&Value::number(3))
    );

    let password = config(
        &catalog,
        Mode::Ephemeral,
        "random_password",
        r#"{"length": 7}"#,
    )
    .await;
    let opened = value(provider.open_ephemeral("random_password", &password).await);
    assert_eq!(
        opened.value.get("result").unwrap().as_str().unwrap().len(),
        7
    );
    assert_eq!(
        provider
            .close_ephemeral("random_password", &opened.lease.private)
            .await,
        []
    );

    assert!(provider.configure(&good).await[0].summary.contains("twice"));
    provider.close().await;
    assert!(
        provider.read(type_name, &made, None).await.diagnostics[0]
            .detail
            .contains("exit status: 0")
    );
}

#[tokio::test]
async fn protocol_6_has_nested_attributes() {
    let catalog = catalog("helm");
    let type_name = "helm_release";
    let schema = catalog
        .schemas(&source("helm"))
        .await
        .unwrap()
        .resource(Mode::Managed, type_name)
        .unwrap();
    assert!(
        schema.block.attributes["set"]
            .nested
            .as_ref()
            .unwrap()
            .attributes
            .attributes["name"]
            .required
    );
    assert!(schema.block.attributes["set_wo"].write_only);
    let text =
        r#"{"name": "a", "chart": "b", "set": [{"name": "c", "value": "d", "type": "wrong"}]}"#;
    let config = config(&catalog, Mode::Managed, type_name, text).await;
    let complaints = catalog
        .start(&source("helm"))
        .validate_resource(Mode::Managed, type_name, &config)
        .await;
    assert_eq!(
        complaints[0].path.as_ref().unwrap().to_string(),
        ".set[0].type"
    );
}

#[tokio::test]
async fn functions_check_their_arguments() {
    let catalog = catalog("time");
    let provider = catalog.start(&source("time"));
    let parse =
        async |arguments: &[Value]| provider.call_function("rfc3339_parse", arguments).await;
    let parsed = parse(&[Value::string("2001-02-03T04:05:06Z")])
        .await
        .unwrap();
    assert_eq!(parsed.get("year"), Some(&Value::number(2001)));
    assert_eq!(
        parse(&[Value::dynamic()]).await.unwrap(),
        Value::unknown(parsed.ty())
    );
    assert_eq!(
        parse(&[Value::string("never")]).await.unwrap_err().argument,
        Some(0)
    );
    assert!(parse(&[]).await.unwrap_err().message.contains("1 argument"));
}

/// Whether each process that a run of two configurations started was asked for its schemas.
async fn described(name: &str, cache: &Path) -> Vec<bool> {
    let pool = Pool::new(
        source(name),
        Origin::Binary(binary(name)),
        Cache::at(cache),
        None,
        Handle::current(),
    );
    pool.prestart(2);
    let empty = pool.schemas().await.unwrap().provider().empty_value();
    for _ in 0..2 {
        assert_eq!(
            Plugin::new(pool.clone(), super::ConfigValidation::PerProcess)
                .configure(&empty)
                .await,
            []
        );
    }
    pool.shutdown().await;
    pool.launched()
}

#[tokio::test]
async fn the_process_that_fetches_the_schemas_counts_as_started() {
    let pool = Pool::new(
        source("null"),
        Origin::Binary(binary("null")),
        Cache::default(),
        None,
        Handle::current(),
    );
    while pool.schemas().now_or_never().is_none() {
        pool.prestart(1);
        tokio::task::yield_now().await;
    }
    pool.shutdown().await;
    assert_eq!(pool.launched(), [true]);
}

#[tokio::test]
async fn schemas_are_fetched_once_unless_the_provider_needs_the_call() {
    let cache = tempfile::tempdir().unwrap();
    assert_eq!(described("null", cache.path()).await, [true, false]);
    assert_eq!(described("null", cache.path()).await, [false, false]);

    let entry = cache
        .path()
        .join("schemas-3")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut damaged = std::fs::read(&entry).unwrap();
    damaged[100] ^= 1;
    std::fs::write(&entry, damaged).unwrap();
    assert_eq!(described("null", cache.path()).await, [true, false]);
    assert_eq!(described("null", cache.path()).await, [false, false]);

    for _ in 0..2 {
        assert_eq!(described("template", cache.path()).await, [true, true]);
    }
}

#[tokio::test]
async fn another_environment_asks_the_process_and_shares_what_is_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let in_environment = |address: &str| {
        let environment = [("VAULT_ADDR".into(), address.into())].into_iter();
        schema_cache::SchemaCache::new(
            Cache::at(folder.path()),
            Some(&binary("random")),
            environment,
        )
    };
    for address in ["a", "b"] {
        assert!(in_environment(address).look_up().is_none());
        let origin = Origin::Binary(binary("random"));
        let launch =
            launch::Launch::begin(&source("random"), &origin, None, &Handle::current()).unwrap();
        let description = description::Description::fetch(&launch.connection().await.unwrap())
            .await
            .unwrap();
        launch.close().await;
        in_environment(address).admit(description).unwrap();
        assert!(in_environment(address).look_up().is_some());
    }
    assert_eq!(
        folder.path().join("schemas-3").read_dir().unwrap().count(),
        1
    );
}

#[tokio::test]
async fn a_plugin_that_cannot_start_is_explained() {
    let cases = [
        (
            "echo 'no licence' >&2; echo '[DEBUG] hunter2' >&2; exit 3",
            "exit status: 3.\n\nIt wrote:\n  no licence",
        ),
        ("echo hello; exec sleep 600", "\"hello\""),
        ("echo '1|4|unix|/absent|grpc'", "protocol 4"),
        ("echo \"1|5|unix|$0.absent|grpc\"", "does not answer"),
    ];
    for (body, expected) in cases {
        let (_folder, path) = script(body);
        let message = catalog_of("a", path)
            .schemas(&source("a"))
            .await
            .err()
            .unwrap()
            .to_string();
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
    let catalog = catalog_of("a", "/absent/plugin".into());
    for (name, expected) in [("a", "/absent/plugin"), ("b", "berm init")] {
        assert!(
            catalog
                .start(&source(name))
                .configure(&Value::object([]))
                .await[0]
                .detail
                .contains(expected)
        );
    }
}

#[tokio::test]
async fn a_plugin_that_hangs_at_its_start_can_be_stopped() {
    let (_folder, path) = script("exec sleep 600");
    let catalog = catalog_of("a", path);
    catalog.prestart(&source("a"), 1);
    catalog.stop_all().await;
    assert!(
        catalog
            .schemas(&source("a"))
            .await
            .err()
            .unwrap()
            .detail
            .contains("SIGKILL")
    );
}

#[tokio::test]
async fn killing_a_plugin_ends_what_it_started_in_any_group() {
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "setsid sh -c 'echo $$; exec sleep 600' & wait"]);
    let (process, first_line) = process::Process::spawn(command, "a", None).unwrap();
    let status = format!("/proc/{}/stat", first_line.await.unwrap());
    process.kill();
    let has_ended = async {
        while std::fs::read_to_string(&status).is_ok_and(|status| !status.contains(") Z ")) {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), has_ended)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_crash_in_a_call_is_an_error_without_a_value() {
    let catalog = catalog("external");
    let provider = configured(&catalog, "external").await;
    let config = config(
        &catalog,
        Mode::Data,
        "external",
        r#"{"program": ["sh", "-c", "kill -KILL $PPID"]}"#,
    )
    .await;
    let reply = provider.read_data("external", &config, None).await;
    assert!(
        reply.value.is_none() && reply.diagnostics[0].detail.contains("SIGKILL"),
        "{:?}",
        reply.diagnostics
    );
}

#[tokio::test]
async fn stopping_ends_a_call_in_flight_with_an_answer() {
    let catalog = catalog("external");
    let folder = tempfile::tempdir().unwrap();
    let provider = configured(&catalog, "external").await;
    let text = format!(
        r#"{{"program": ["sh", "-c", "touch begun; exec sleep 600"], "working_dir": {:?}}}"#,
        folder.path()
    );
    let config = config(&catalog, Mode::Data, "external", &text).await;
    let stop = async {
        while !folder.path().join("begun").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        catalog.stop_all().await;
    };
    let (reply, ()) = tokio::join!(provider.read_data("external", &config, None), stop);
    assert_eq!(
        reply.diagnostics[0].summary,
        "External Program Execution Failed"
    );
}

#[tokio::test]
async fn a_reattached_provider_is_used_and_left_running() {
    let sockets = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(binary("null"));
    command
        .arg("-debug")
        .env("PLUGIN_UNIX_SOCKET_DIR", sockets.path());
    let (process, _) = process::Process::spawn(command, "null", None).unwrap();
    let socket = loop {
        match sockets
            .path()
            .read_dir()
            .unwrap()
            .flatten()
            .find(|it| std::os::unix::net::UnixStream::connect(it.path()).is_ok())
        {
            Some(entry) => break entry.path(),
            None => tokio::time::sleep(std::time::Duration::from_millis(5)).await,
        }
    };
    let text = format!(
        r#"{{"hashicorp/null": {{"Protocol": "grpc", "Addr": {{"Network": "unix", "String": {socket:?}}}}}}}"#
    );
    for _ in 0..2 {
        let catalog =
            Catalog::from_origins(reattach::parse(&text).unwrap(), &Cache::default(), None);
        configured(&catalog, "null").await;
        catalog.shutdown().await;
    }
    process.kill();
    assert!(reattach::parse("{").is_err());
}

#[tokio::test]
async fn the_built_in_provider_takes_over_a_null_resource() {
    let catalog = Catalog::from_origins([].into(), &Cache::default(), None);
    let provider = configured(&catalog, "terraform").await;
    let type_name = "terraform_data";
    let config = config(
        &catalog,
        Mode::Managed,
        type_name,
        r#"{"input": [1], "triggers_replace": {"k": "v"}}"#,
    )
    .await;
    let made = value(create(&*provider, type_name, &config).await)
        .object
        .value;
    assert!(made.is_wholly_known() && made.get("output") == config.get("input"));

    let request = MoveRequest {
        source_provider: &source("null"),
        source_type: "null_resource",
        source_version: 0,
        source_state: RawState::Json(r#"{"id":"1","triggers":{"k":"v"}}"#),
        source_private: &[],
        source_identity: None,
        target_type: type_name,
    };
    assert_eq!(
        value(provider.move_state(request).await)
            .value
            .get("triggers_replace"),
        config.get("triggers_replace")
    );
    assert!(
        provider
            .move_state(MoveRequest {
                source_type: "other",
                ..request
            })
            .await
            .has_errors()
    );
}
