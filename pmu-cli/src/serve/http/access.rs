//! Who is answered: the `Host` header and the token.

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use constant_time_eq::constant_time_eq;
use hyper::{HeaderMap, StatusCode, header, http::uri::Authority};

use super::Refusal;
use crate::bad_input;

pub struct Access {
    loopback: bool,
    token: Option<String>,
    /// Names that this server goes by, besides `localhost`.
    hosts: Vec<String>,
}

impl Access {
    /// Refuses an address that other machines can reach, unless there is a token or `open` is set.
    pub fn new(
        address: SocketAddr,
        token: Option<String>,
        open: bool,
        hosts: &[String],
    ) -> Result<Self> {
        let loopback = address.ip().to_canonical().is_loopback();
        if !loopback && token.is_none() && !open {
            return Err(bad_input!(
                "other machines can reach {address}, and profiles show what runs on this one: \
                 add --token-file FILE, or --no-auth on a network that you trust"
            ));
        }
        let hosts = hosts.iter().map(|host| {
            host_name(host.trim())
                .ok_or_else(|| bad_input!("--allow-host takes a host name, not {host:?}"))
        });
        Ok(Self {
            loopback,
            token,
            hosts: hosts.collect::<Result<_>>()?,
        })
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let host = text(header::HOST).and_then(host_name);
        let once = headers.get_all(header::HOST).iter().count() == 1;
        if !(once && host.is_some_and(|host| self.goes_by(&host))) {
            let message = "the Host header does not name this server; --allow-host NAME adds one";
            return Err(Refusal(StatusCode::FORBIDDEN, message.into()));
        }
        let Some(token) = &self.token else {
            return Ok(());
        };
        text(header::AUTHORIZATION)
            .and_then(offered_token)
            .filter(|offered| constant_time_eq(offered, token.as_bytes()))
            .map(drop)
            .ok_or_else(|| {
                let message = "send the token as `Authorization: Bearer TOKEN`, or as a password";
                Refusal(StatusCode::UNAUTHORIZED, message.into())
            })
    }

    /// A web page can point a name of its own at this server and then read it (DNS rebinding). It
    /// cannot do that with an address, and it has no token.
    fn goes_by(&self, host: &str) -> bool {
        let known = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => !self.loopback || address.to_canonical().is_loopback(),
            Err(_) => host == "localhost" || (!self.loopback && self.token.is_some()),
        };
        known || self.hosts.iter().any(|allowed| allowed == host)
    }
}

/// Without the port, which a tunnel changes.
fn host_name(authority: &str) -> Option<String> {
    let authority: Authority = authority.parse().ok()?;
    let name = authority.host().trim_end_matches('.');
    (!authority.as_str().contains('@')).then(|| name.to_ascii_lowercase())
}

/// Browsers and `go tool pprof` cannot send a bearer token, so it also counts as any user's password.
fn offered_token(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().into()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
            Some(pair.splitn(2, |&byte| byte == b':').nth(1)?.to_vec())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789:abcdef";

    fn access(address: &str, token: Option<&str>, open: bool) -> Result<Access> {
        let hosts = ["Proxy.Example:443".to_owned()];
        Access::new(address.parse()?, token.map(Into::into), open, &hosts)
    }

    fn status(access: &Access, host: &str, authorization: &str) -> u16 {
        let headers = [(header::HOST, host), (header::AUTHORIZATION, authorization)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name, value.parse().unwrap()))
            .collect();
        access
            .check(&headers)
            .map_or_else(|refusal| refusal.0.as_u16(), |()| 200)
    }

    #[test]
    fn only_loopback_goes_without_a_token_or_an_opt_out() {
        for address in ["127.0.0.1:1", "127.8.0.1:1", "[::1]:1"] {
            assert!(access(address, None, false).is_ok(), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            assert!(access(address, None, false).is_err(), "{address}");
            assert!(access(address, None, true).is_ok(), "{address}");
            assert!(access(address, Some(TOKEN), false).is_ok(), "{address}");
        }
    }

    #[test]
    fn a_foreign_host_is_refused() {
        let local = access("127.0.0.1:9464", None, false).unwrap();
        for host in ["LocalHost", "localhost.:80", "[::1]:9", "proxy.example"] {
            assert_eq!(status(&local, host, ""), 200, "{host}");
        }
        for host in [
            "",
            "other.example",
            "localhost.other.example",
            "127.0.0.1.other.example",
            "other.example@localhost",
            "192.0.2.1:9464",
        ] {
            assert_eq!(status(&local, host, ""), 403, "{host}");
        }
        let open = access("0.0.0.0:9464", None, true).unwrap();
        assert_eq!(status(&open, "192.0.2.1:9464", ""), 200);
        assert_eq!(status(&open, "other.example:9464", ""), 403);
    }

    #[test]
    fn the_token_is_a_bearer_token_or_a_password() {
        let guarded = access("0.0.0.0:9464", Some(TOKEN), false).unwrap();
        let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
        for (authorization, expected) in [
            (format!("Bearer {TOKEN}"), 200),
            (format!("bearer  {TOKEN}"), 200),
            (basic(format!("anyone:{TOKEN}")), 200),
            (basic(format!("{TOKEN}:")), 401),
            (format!("Bearer {TOKEN}x"), 401),
            (format!("Bearer {}", &TOKEN[..16]), 401),
            (String::new(), 401),
        ] {
            let status = status(&guarded, "web1.example:9464", &authorization);
            assert_eq!(status, expected, "{authorization}");
        }
    }
}
