//! An HTTP server that is also the proxy for every HTTPS host, and answers for those itself.

use crate::folder::Folder;
use rustls::server::WebPkiClientVerifier;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};

const HOSTS: [&str; 3] = [
    "*.berm.test",
    "*.blob.berm.test",
    "iamcredentials.googleapis.com",
];

/// The one client certificate that a server takes. It asks for it, and also serves those who show none.
pub static CLIENT: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed([]).unwrap());

pub struct Request {
    pub method: String,
    /// With its query, as it was sent.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub has_certificate: bool,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct Server {
    pub address: String,
    certificate: String,
}

type Handler = dyn Fn(&Request) -> Response + Send + Sync;

impl Request {
    pub fn path(&self) -> String {
        let encoded = format!("http://-/?path={}", self.target.split('?').next().unwrap());
        berm_http::Url::parse(&encoded)
            .unwrap()
            .query_pairs()
            .next()
            .unwrap()
            .1
            .into_owned()
    }

    /// From the query, or from the form or the JSON in the body. Empty if it is in neither.
    pub fn field(&self, name: &str) -> String {
        if let Ok(document) = serde_json::from_slice::<serde_json::Value>(&self.body)
            && let Some(text) = document[name].as_str()
        {
            return text.to_owned();
        }
        let query = self.target.split_once('?').unwrap_or_default().1;
        let url = berm_http::Url::parse(&format!(
            "http://-/?{query}&{}",
            String::from_utf8_lossy(&self.body)
        ))
        .unwrap();
        url.query_pairs()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
            .unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

impl Response {
    pub fn json(status: u16, body: serde_json::Value) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.to_string().into(),
        }
        .with("content-type", "application/json")
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let identity = rcgen::generate_simple_self_signed(HOSTS.map(str::to_owned)).unwrap();
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CLIENT.cert.der().clone()).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let tls = rustls::ServerConfig::builder_with_provider(provider);
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.allow_unauthenticated().build().unwrap());
        let tls = Arc::new(
            tls.with_single_cert(vec![identity.cert.der().clone()], key.into())
                .unwrap(),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap().to_string(),
            certificate: identity.cert.pem(),
        };
        let handler: Arc<Handler> = Arc::new(handler);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let tls = tls.clone();
                let handler = handler.clone();
                std::thread::spawn(move || serve(socket, tls, &*handler));
            }
        });
        server
    }

    /// A folder whose runs can reach only this server, and have none of the user's credentials.
    pub fn folder(&self, kind: &str, arguments: &str, configuration: &str) -> Folder {
        let folder = Folder::new(configuration);
        folder.write(
            "backend.tf",
            format!("terraform {{\nbackend \"{kind}\" {{\n{arguments}\n}}\n}}\n"),
        );
        folder.write("roots.pem", &self.certificate);
        let url = format!("http://{}", self.address);
        let variables = [
            ("HOME", folder.path("home").display().to_string()),
            (
                "SSL_CERT_FILE",
                folder.path("roots.pem").display().to_string(),
            ),
            ("https_proxy", url.clone()),
            ("HTTPS_PROXY", url.clone()),
            ("NO_PROXY", String::new()),
            ("no_proxy", String::new()),
            ("ARM_MSI_ENDPOINT", format!("{url}/managed-identity")),
            ("GCE_METADATA_HOST", self.address.clone()),
            ("CHECKPOINT_DISABLE", "1".to_owned()),
        ];
        variables.into_iter().fold(folder, |folder, (name, value)| {
            folder.with_variable(name, value)
        })
    }
}

fn serve(mut socket: TcpStream, tls: Arc<rustls::ServerConfig>, handler: &Handler) -> Option<()> {
    let request = read(&mut socket)?;
    if request.method != "CONNECT" {
        return write(&mut socket, &handler(&request));
    }
    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
    let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(tls).ok()?, socket);
    let mut request = read(&mut stream)?;
    request.has_certificate = stream.conn.peer_certificates().is_some();
    let response = handler(&request);
    write(&mut stream, &response)?;
    stream.conn.send_close_notify();
    stream.flush().ok()
}

fn read(stream: &mut impl Read) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut words = head.first()?.split(' ').map(str::to_owned);
    let pairs = head.iter().filter_map(|line| line.split_once(": "));
    let headers = pairs
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut request = Request {
        method: words.next()?,
        target: words.next()?,
        headers,
        body: Vec::new(),
        has_certificate: false,
    };
    (&mut reader)
        .take(request.header("content-length").parse().unwrap_or(0))
        .read_to_end(&mut request.body)
        .ok()?;
    while request.header("transfer-encoding") == "chunked" {
        let mut lines = (&mut reader).lines().map_while(Result::ok);
        let length = u64::from_str_radix(&lines.find(|line| !line.is_empty())?, 16).ok()?;
        if length == 0 {
            lines.next();
            break;
        }
        (&mut reader)
            .take(length)
            .read_to_end(&mut request.body)
            .ok()?;
    }
    Some(request)
}

fn write(
    stream: &mut impl Write,
    Response {
        status,
        headers,
        body,
    }: &Response,
) -> Option<()> {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).ok()
}
