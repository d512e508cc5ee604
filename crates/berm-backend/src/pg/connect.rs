//! Reads a connection string as libpq does, with the `PG*` variables filling in, and connects.

use super::password_file;
use super::tls::Tls;
use crate::error::{causes, failed, unavailable};
use crate::settings::first_variable;
use berm_state::Result;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config};

/// Each option that a variable can fill in.
const VARIABLES: [(&str, &str); 12] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("dbname", "PGDATABASE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
/// The options that the client itself acts on, besides those of TLS.
const CLIENT_OPTIONS: [&str; 18] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];
/// These choose how Terraform's driver encodes its queries, which changes no result.
const DRIVER_OPTIONS: [&str; 2] = ["binary_parameters", "disable_prepared_binary_result"];
const USUAL: [(&str, &str); 2] = [("host", "localhost"), ("connect_timeout", "15")];
/// A connection is probed after this long without traffic, and given up after as long without an answer.
const SILENCE: Duration = Duration::from_secs(60);

type Options = BTreeMap<String, String>;

pub struct Target {
    config: Config,
    tls: Tls,
}

impl Target {
    /// The cause of an error quotes nothing, since the text may hold a password.
    pub fn parse(text: &str) -> std::result::Result<Self, &'static str> {
        let url = text
            .strip_prefix("postgres://")
            .or_else(|| text.strip_prefix("postgresql://"));
        let mut options = url
            .map_or_else(|| from_pairs(text), from_url)
            .ok_or("is malformed")?;
        fill_in_defaults(&mut options)?;
        let mode = options.remove("sslmode");
        let tls = take_tls(&mut options, mode.as_deref())?;
        move_run_time_parameters(&mut options);
        let mut pairs = String::new();
        for (name, value) in &options {
            let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
            pairs += &format!("{name}='{escaped}' ");
        }
        let mut config: Config = pairs
            .parse()
            .map_err(|_| "has an option whose value is not valid")?;
        config
            .keepalives_idle(config.get_keepalives_idle().min(SILENCE))
            .tcp_user_timeout(SILENCE);
        let is_socket = config
            .get_hosts()
            .iter()
            .all(|host| !matches!(host, Host::Tcp(_)));
        config.ssl_mode(match mode.as_deref() {
            _ if is_socket => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("allow" | "prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err("has an unknown sslmode"),
        });
        Ok(Self { config, tls })
    }

    pub async fn connect(&self) -> Result<Client> {
        let action = format!("connect to {self}");
        let tls = self.tls.config().map_err(|error| failed(&action, error))?;
        let connected = self
            .config
            .connect(tokio_postgres_rustls::MakeRustlsConnect::new(tls))
            .await;
        let (client, connection) =
            connected.map_err(|error| unavailable(&action, causes(&error)))?;
        tokio::spawn(connection);
        Ok(client)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(path)) => path.display().to_string(),
            None => String::new(),
        };
        let database = self
            .config
            .get_dbname()
            .or(self.config.get_user())
            .unwrap_or_default();
        write!(
            f,
            "postgres://{host}:{}/{database}",
            self.config.get_ports().first().unwrap_or(&5432)
        )
    }
}

/// Completes the options from the `PG*` variables, then from the usual values, and last from the password file.
fn fill_in_defaults(options: &mut Options) -> std::result::Result<(), &'static str> {
    options.retain(|_, value| !value.is_empty());
    for (name, variable) in VARIABLES {
        let value = first_variable(&[variable])
            .map_err(|_| "is completed by a PG variable that is not UTF-8")?;
        if let Some(value) = value {
            options.entry(name.to_owned()).or_insert(value);
        }
    }
    for (name, value) in USUAL {
        options.entry(name.to_owned()).or_insert(value.to_owned());
    }
    if options.contains_key("password") {
        return Ok(());
    }
    let option = |name: &str| options.get(name).map(String::as_str);
    // The file calls every socket `localhost`.
    let host = option("host").filter(|host| !host.starts_with('/'));
    let user = option("user").unwrap_or_default();
    let account = [
        host.unwrap_or("localhost"),
        option("port").unwrap_or("5432"),
        option("dbname").unwrap_or(user),
        user,
    ];
    let password = password_file::look_up(account)
        .map_err(|_| "has no password, and the password file cannot be read")?;
    if let Some(password) = password {
        options.insert("password".to_owned(), password);
    }
    Ok(())
}

/// Takes the certificates and the key out of the options.
fn take_tls(options: &mut Options, mode: Option<&str>) -> std::result::Result<Tls, &'static str> {
    let roots = options.remove("sslrootcert");
    let identity = match (options.remove("sslcert"), options.remove("sslkey")) {
        (Some(chain), Some(key)) => Some((chain, key)),
        (None, None) => None,
        _ => return Err("has only one of sslcert and sslkey"),
    };
    let check_name = mode == Some("verify-full") || roots.as_deref() == Some("system");
    Ok(Tls {
        check_issuer: check_name || roots.is_some() || mode == Some("verify-ca"),
        check_name,
        roots,
        identity,
        is_inline: options.remove("sslinline").as_deref() == Some("true"),
    })
}

/// As in Terraform, any other option is a setting of the session, such as `search_path`. The server refuses one that
/// it does not know.
fn move_run_time_parameters(options: &mut Options) {
    options.retain(|name, _| !DRIVER_OPTIONS.contains(&name.as_str()));
    if let Some(name) = options.remove("fallback_application_name") {
        options.entry("application_name".to_owned()).or_insert(name);
    }
    let parameters: Vec<_> = options
        .extract_if(.., |name, _| !CLIENT_OPTIONS.contains(&name.as_str()))
        .collect();
    for (name, value) in parameters {
        let mut setting = " -c ".to_owned();
        // The server splits `options` at white space.
        for character in format!("{name}={value}").chars() {
            if character == '\\' || character.is_whitespace() {
                setting.push('\\');
            }
            setting.push(character);
        }
        *options.entry("options".to_owned()).or_default() += &setting;
    }
}

/// `USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&…`, of which any part may be missing.
fn from_url(text: &str) -> Option<Options> {
    let split = |text: &'_ str, at| {
        text.split_once(at)
            .map_or((text.to_owned(), String::new()), |(a, b)| {
                (a.into(), b.into())
            })
    };
    let (rest, query) = split(text, '?');
    // Terraform reads the query as a form, in which `+` is a space.
    let query = query.replace('+', " ");
    let (authority, database) = split(&rest, '/');
    let (account, place) = authority.rsplit_once('@').unwrap_or(("", &authority));
    let (user, password) = split(account, ':');
    let (host, port) = match place.rsplit_once(':') {
        Some(parts) if !place.ends_with(']') => parts,
        _ => (place, ""),
    };
    // An unescaped slash in a password would otherwise show its start as the port.
    port.chars().all(|c| c.is_ascii_digit()).then_some(())?;
    let parts = [
        ("user", &*user),
        ("password", &password),
        ("host", host.trim_matches(['[', ']'])),
        ("port", port),
        ("dbname", &database),
    ];
    let options = query
        .split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('='));
    let decode = |text: &str| {
        Some(
            percent_encoding::percent_decode_str(text)
                .decode_utf8()
                .ok()?
                .into_owned(),
        )
    };
    parts
        .into_iter()
        .map(Some)
        .chain(options)
        .map(|pair| Some((pair?.0.to_owned(), decode(pair?.1)?)))
        .collect()
}

/// `NAME=VALUE` with spaces between. A value may be in single quotes, and a backslash escapes.
fn from_pairs(mut text: &str) -> Option<Options> {
    let mut options = Options::new();
    while !text.trim().is_empty() {
        let (name, rest) = text.split_once('=')?;
        let mut value = String::new();
        let mut letters = rest.trim_start().chars();
        let is_quoted = letters.as_str().starts_with('\'') && letters.next().is_some();
        loop {
            match letters.next() {
                None if is_quoted => return None,
                Some('\\') => value.push(letters.next()?),
                Some('\'') if is_quoted => break,
                Some(letter) if is_quoted || !letter.is_whitespace() => value.push(letter),
                _ => break,
            }
        }
        options.insert(name.trim().to_owned(), value);
        text = letters.as_str();
    }
    Some(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_name_the_same_place_and_hide_the_password() {
        for text in [
            "postgres://me:it's%20a%2Fb@db:6000/app?sslmode=verify-full&connect_timeout=3",
            r"host=db port = 6000 sslmode=verify-full password='it\'s a/b' dbname=app",
        ] {
            let target = Target::parse(text).unwrap();
            assert_eq!(
                (target.to_string().as_str(), target.tls.check_name),
                ("postgres://db:6000/app", true)
            );
            assert_eq!(target.config.get_password(), Some(&b"it's a/b"[..]));
        }
        let with_parameters =
            Target::parse("postgres://db/app?search_path=a,+b&statement_timeout=5s").unwrap();
        assert_eq!(
            with_parameters.config.get_options(),
            Some(r" -c search_path=a,\ b -c statement_timeout=5s")
        );
        for text in [
            "postgres://me:a/b@db/app",
            "host='db",
            "db",
            "host=db port=red",
            "host=db sslmode=maybe",
        ] {
            assert!(Target::parse(text).is_err(), "{text}");
        }
    }
}
