//! Which proxy a request goes through, by the rules that Terraform's users know from Go.

use std::net::IpAddr;
use url::{Host, Url};

/// Each that is `None` comes from the environment. An empty one stands for none.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// Hosts, domains and address ranges, with commas between them.
    pub except: Option<String>,
}

impl Proxies {
    pub(crate) fn choose(&self, url: &Url) -> Result<Option<ureq::Proxy>, &'static str> {
        let setting = |given: &Option<String>, variables: &[&str]| {
            let names = variables
                .iter()
                .flat_map(|name| [name.to_string(), name.to_lowercase()]);
            given.clone().or_else(|| {
                names
                    .filter_map(std::env::var_os)
                    .map(|text| text.to_string_lossy().into_owned())
                    .find(|text| !text.is_empty())
            })
        };
        let proxy = match url.scheme() {
            // The s3 backend's http_proxy alone serves both schemes.
            "https" => {
                setting(&self.https, &["HTTPS_PROXY", "ALL_PROXY"]).or_else(|| self.http.clone())
            }
            _ => setting(&self.http, &["HTTP_PROXY", "ALL_PROXY"]),
        };
        let except = setting(&self.except, &["NO_PROXY"])
            .unwrap_or_default()
            .to_lowercase();
        let is_direct = is_near(url) || except.split(',').any(|entry| covers(entry.trim(), url));
        let proxy = proxy.filter(|proxy| !proxy.is_empty() && !is_direct);
        proxy.as_deref().map(parse).transpose()
    }
}

fn parse(address: &str) -> Result<ureq::Proxy, &'static str> {
    // As in Go, the proxy looks up the host, which this machine may not know.
    let proxy = match address.strip_prefix("socks5://") {
        Some(rest) => ureq::Proxy::new(&format!("socks5h://{rest}")),
        None => ureq::Proxy::new(address),
    };
    proxy.map_err(|_| "its proxy's address is malformed")
}

/// No proxy could reach it.
fn is_near(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_link_local(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unicast_link_local(),
        None => true,
    }
}

fn covers(entry: &str, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if let Some((network, bits)) = entry.split_once('/') {
        return is_within(host, network, bits).unwrap_or(false);
    }
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let name = entry
        .strip_suffix(&port)
        .unwrap_or(entry)
        .trim_matches(['[', ']']);
    let domain = name.trim_start_matches(['*', '.']);
    entry == "*" || name == host || (!domain.is_empty() && host.ends_with(&format!(".{domain}")))
}

fn is_within(host: &str, network: &str, bits: &str) -> Option<bool> {
    let differing = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        (IpAddr::V6(host), IpAddr::V6(network)) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        _ => return None,
    };
    Some(differing >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Request, Sender};
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    #[test]
    fn a_socks_proxy_is_given_the_name_and_carries_the_request() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let proxy = std::thread::spawn(move || {
            let mut socket = listener.accept().unwrap().0;
            socket.read_exact(&mut [0; 3]).unwrap();
            socket.write_all(&[5, 0]).unwrap();
            let mut target = [0; 16];
            socket.read_exact(&mut target).unwrap();
            socket.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let mut lines = BufReader::new(&socket).lines();
            lines.find(|line| line.as_ref().unwrap().is_empty());
            socket.write_all(b"HTTP/1.1 204 -\r\n\r\n").unwrap();
            target
        });
        let mut sender = Sender::new(&Default::default(), 0, Default::default()).unwrap();
        sender.proxies = Proxies {
            http: Some(format!("socks5://{address}")),
            https: None,
            except: Some(String::new()),
        };
        let reply = sender.send(&Request {
            method: "GET",
            url: "http://berm.test/",
            headers: Vec::new(),
            body: &[],
        });
        assert_eq!(reply.unwrap().status, 204);
        assert!(proxy.join().unwrap().ends_with(b"berm.test\0\x50"));
    }

    #[test]
    fn exceptions_cover_domains_ports_and_ranges() {
        let proxy = Some("http://proxy.test:3128".to_owned());
        let except = Some("a.test, .b.test,c.test:8443,10.1.0.0/16".to_owned());
        let proxies = Proxies {
            http: proxy.clone(),
            https: proxy,
            except,
        };
        let direct = [
            "a.test",
            "x.a.test",
            "x.b.test",
            "c.test:8443",
            "10.1.2.3",
            "localhost",
            "127.0.0.1:1",
        ];
        for host in direct
            .into_iter()
            .chain(["xa.test", "b.test", "c.test", "10.2.0.1"])
        {
            let chosen = proxies
                .choose(&format!("https://{host}/").parse().unwrap())
                .unwrap();
            assert_eq!(chosen.is_none(), direct.contains(&host), "{host}");
        }
    }
}
