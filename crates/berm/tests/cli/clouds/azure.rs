//! A cloud of Azure whose storage is Azurite, which checks each signature, lease and condition.

use super::server::{Request, Response, Server};
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

pub const KEY: &str = "aHVudGVyMg==";
const API_VERSION: &str = "2023-11-03";

struct Azurite {
    url: String,
    /// Stops it when its input closes, however the tests end.
    _shell: Child,
}

static AZURITE: LazyLock<Azurite> = LazyLock::new(|| {
    let program = concat!(
        env!("BERM_TEST_TOOLS"),
        "/azurite/node_modules/.bin/azurite-blob"
    );
    let options = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent";
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!(r#""$0" {options} & exec >&-; read -r _; kill -9 $!"#),
        program,
    ]);
    let mut shell = shell
        .env("AZURITE_ACCOUNTS", format!("acme:{KEY}"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let line = lines
        .find(|line| line.contains("listens on"))
        .expect("run `cargo xtask test`");
    std::thread::spawn(move || lines.count());
    let azurite = Azurite {
        url: line.rsplit(' ').next().unwrap().to_owned(),
        _shell: shell,
    };
    assert_eq!(
        azurite
            .call(
                "PUT",
                "/states?restype=container",
                "/acme/states\nrestype:container"
            )
            .status,
        201
    );
    azurite
});

impl Azurite {
    fn forward(&self, request: &Request) -> Response {
        let sender = berm_http::Sender::new(&Default::default(), 0, Default::default()).unwrap();
        let url = format!("{}{}", self.url, request.target);
        let headers = request.headers.clone().into_iter().collect();
        let reply = sender
            .send(&berm_http::Request {
                method: &request.method,
                url: &url,
                headers,
                body: &request.body,
            })
            .unwrap();
        let passed = reply.headers.iter().filter(|(name, _)| {
            !["content-length", "connection", "transfer-encoding"].contains(&name.as_str())
        });
        let headers = passed
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()))
            .collect();
        Response {
            status: reply.status,
            headers,
            body: reply.body,
        }
    }

    /// A signed request without a body. `resource` is the end of the text to sign.
    fn call(&self, method: &str, target: &str, resource: &str) -> Response {
        let text = format!(
            "{method}{}x-ms-version:{API_VERSION}\n{resource}",
            "\n".repeat(12)
        );
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(KEY).unwrap());
        let signature = format!(
            "SharedKey acme:{}",
            BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes()))
        );
        let headers = [
            ("host", "acme.blob.berm.test"),
            ("x-ms-version", API_VERSION),
            ("content-length", "0"),
            ("authorization", &signature),
        ];
        let headers = headers
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        self.forward(&Request {
            method: method.to_owned(),
            target: target.to_owned(),
            headers,
            body: Vec::new(),
            has_certificate: false,
        })
    }
}

pub fn snapshots_of(key: &str) -> usize {
    let target = format!("/states?restype=container&comp=list&include=snapshots&prefix={key}");
    let resource =
        format!("/acme/states\ncomp:list\ninclude:snapshots\nprefix:{key}\nrestype:container");
    String::from_utf8(AZURITE.call("GET", &target, &resource).body)
        .unwrap()
        .matches("<Snapshot>")
        .count()
}

/// What `metadata_host` answers.
pub fn description() -> Response {
    let cloud = json!({
        "name": "test",
        "authentication": {
            "loginEndpoint": "https://login.berm.test", "audiences": ["https://manager.berm.test"], "tenant": "common", "identityProvider": "AAD",
        },
        "resourceManager": "https://manager.berm.test/",
        "microsoftGraphResourceId": "https://graph.berm.test/",
        "suffixes": { "storage": "berm.test" },
    });
    Response::json(200, cloud)
}

pub fn answer(request: &Request) -> Response {
    if request.path() == "/metadata/endpoints" {
        description()
    } else {
        AZURITE.forward(request)
    }
}

pub fn start() -> Server {
    Server::start(answer)
}

/// The state's key is the server's own, since all tests share one container.
pub fn key(server: &Server) -> String {
    format!("net/{}.tfstate", server.address.rsplit(':').next().unwrap())
}

pub fn arguments(server: &Server) -> String {
    format!(
        "metadata_host = \"cloud.berm.test\"\nstorage_account_name = \"acme\"\ncontainer_name = \"states\"\nkey = \"{}\"\n",
        key(server)
    )
}
