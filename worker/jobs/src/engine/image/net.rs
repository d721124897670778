//! An HTTP client that a registry cannot steer to a private address.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};

const MAX_REDIRECTS: usize = 5;
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

/// Where the registry of this name answers. Only one on loopback is spoken to without TLS.
pub fn base_url(registry: &str) -> Option<Url> {
    let host = registry.split(':').next()?;
    let is_loopback = host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback());
    let scheme = if is_loopback { "http" } else { "https" };
    let registry = if registry == "docker.io" {
        "registry-1.docker.io"
    } else {
        registry
    };
    format!("{scheme}://{registry}/v2/").parse().ok()
}

/// Whether the registry at `base` may send us to `url`. A bare address would bypass the resolver.
pub fn may_follow(base: &Url, url: &Url) -> bool {
    let is_other_name = url
        .domain()
        .is_some_and(|name| Some(name) != base.host_str());
    url.origin() == base.origin() || (url.scheme() == "https" && is_other_name)
}

pub fn client(base: &Url, timeout: Duration) -> reqwest::Result<Client> {
    let registry = base.clone();
    let redirects = Policy::custom(move |attempt| {
        if attempt.previous().len() <= MAX_REDIRECTS && may_follow(&registry, attempt.url()) {
            attempt.follow()
        } else {
            attempt.error("a redirect is not allowed")
        }
    });
    let proxies = PROXY_VARIABLES
        .iter()
        .filter_map(|name| std::env::var(name).ok()?.parse().ok());
    let chosen = proxies
        .chain([base.clone()])
        .filter_map(|url| url.domain().map(Into::into));
    let builder = Client::builder()
        .user_agent(concat!("reax-worker/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .dns_resolver(PublicNames {
            chosen: chosen.collect(),
        })
        .connect_timeout(timeout)
        .read_timeout(timeout);
    if base.scheme() == "http" {
        builder.no_proxy()
    } else {
        builder
    }
    .build()
}

/// Gives only public addresses, except for the hosts that the owner chose.
struct PublicNames {
    chosen: Vec<String>,
}

impl Resolve for PublicNames {
    fn resolve(&self, name: Name) -> Resolving {
        let name = name.as_str().to_owned();
        let is_chosen = self.chosen.contains(&name);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name, 0)).await?;
            Ok(
                Box::new(found.filter(move |address| is_chosen || is_public(address.ip())))
                    as Addrs,
            )
        })
    }
}

/// `IpAddr::is_global` is not stable yet.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_reserved = matches!(
                v4.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_reserved || v4.is_private() || v4.is_loopback() || v4.is_link_local())
        }
        // Global unicast, less the two ranges that tunnel to an IPv4 address.
        IpAddr::V6(v6) => match v6.segments() {
            [0x2002, ..] | [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_spoken_to_without_tls() {
        let url = |registry| base_url(registry).unwrap().to_string();
        assert_eq!(url("127.0.0.1:5000"), "http://127.0.0.1:5000/v2/");
        assert_eq!(url("localhost.example"), "https://localhost.example/v2/");
        assert_eq!(url("docker.io"), "https://registry-1.docker.io/v2/");
    }

    #[test]
    fn a_registry_may_name_itself_or_another_name_with_tls() {
        let base = base_url("registry.example").unwrap();
        let may = |url: &str| may_follow(&base, &url.parse().unwrap());
        assert!(may("https://registry.example/token") && may("https://cdn.example/blob"));
        for url in [
            "http://cdn.example",
            "https://registry.example:8443",
            "https://0x7f000001",
        ] {
            assert!(!may(url), "{url}");
        }
    }

    #[test]
    fn private_ranges_are_not_public() {
        for address in [
            "10.0.0.1",
            "127.0.0.1",
            "169.254.0.1",
            "100.64.0.1",
            "0.0.0.0",
        ] {
            assert!(!is_public(address.parse().unwrap()), "{address}");
            assert!(
                !is_public(format!("::ffff:{address}").parse().unwrap()),
                "{address}"
            );
        }
        assert!(!is_public("fd00::1".parse().unwrap()) && !is_public("::1".parse().unwrap()));
        assert!(is_public("203.0.113.1".parse().unwrap()));
    }
}
