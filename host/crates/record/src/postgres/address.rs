//! A `postgres://` URL, with libpq's parameters and variables.
//!
//! No error here quotes the URL: one that does not parse may have its password anywhere.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

const ESCAPE: &str =
    "in a password, write / as %2F, ? as %3F, & as %26 and % as %25, or put it in PGPASSWORD";

/// Each parameter, with the variable that stands in for it and its default.
const PARAMETERS: [(&str, &str, &str); 22] = [
    ("host", "PGHOST", ""),
    ("hostaddr", "PGHOSTADDR", ""),
    ("port", "PGPORT", "5432"),
    ("dbname", "PGDATABASE", ""),
    ("user", "PGUSER", ""),
    ("password", "PGPASSWORD", ""),
    ("options", "PGOPTIONS", ""),
    ("application_name", "PGAPPNAME", "witwire"),
    ("sslmode", "PGSSLMODE", ""),
    ("sslrootcert", "PGSSLROOTCERT", ""),
    ("sslcert", "PGSSLCERT", ""),
    ("sslkey", "PGSSLKEY", ""),
    ("sslnegotiation", "PGSSLNEGOTIATION", ""),
    ("channel_binding", "PGCHANNELBINDING", ""),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT", "10"),
    // Without these, a server that vanishes is waited for during hours.
    ("keepalives", "", ""),
    ("keepalives_idle", "", "5"),
    ("keepalives_interval", "", "5"),
    ("keepalives_count", "", "3"),
    ("tcp_user_timeout", "", "20000"),
];

pub struct Address(BTreeMap<&'static str, String>);

impl Address {
    pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        ensure!(
            matches!(scheme.to_ascii_lowercase().as_str(), "postgres" | "postgresql"),
            "give a file's path, or a URL such as postgres://USER@HOST/DATABASE"
        );
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(!database.contains('@'), "its URL has an @ after the host; {ESCAPE}");
        let (credentials, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();

        let mut address = Self(BTreeMap::new());
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        for (key, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ] {
            address.set(key, value)?;
        }
        let known = PARAMETERS.map(|(key, ..)| key);
        for (field, number) in query.split('&').filter(|field| !field.is_empty()).zip(1..) {
            let pair = field.split_once('=').and_then(|(name, value)| {
                known.iter().find(|key| **key == name).map(|key| (*key, value))
            });
            let Some((key, value)) = pair else {
                bail!("parameter {number} of its URL is none of {}; {ESCAPE}", known.join(", "));
            };
            address.set(key, value)?;
        }
        for (key, name, default) in PARAMETERS {
            let preset = Some(name).filter(|name| !name.is_empty()).and_then(&variable);
            let mut values = preset.into_iter().chain([default.to_owned()]);
            if let Some(value) = values.find(|value| !value.is_empty()) {
                address.0.entry(key).or_insert(value);
            }
        }
        let is_port = |port: &str| port.is_empty() || port.parse::<u16>().is_ok();
        ensure!(address.list("port").all(is_port), "its port is not a number; {ESCAPE}");
        let host = address.get("host").or(address.get("hostaddr"));
        let host = host.unwrap_or("/var/run/postgresql,/tmp").to_owned();
        address.0.insert("host", host);
        Ok(address)
    }

    fn set(&mut self, key: &'static str, encoded: &str) -> Result<()> {
        let value = percent_decode_str(encoded).decode_utf8();
        let value = value.map_err(|_| anyhow!("its {key} is not UTF-8 once decoded; {ESCAPE}"))?;
        if !value.is_empty() {
            self.0.insert(key, value.into_owned());
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key).unwrap_or_default().split(',')
    }

    /// Whether it is reached through Unix sockets, on which there is no TLS.
    pub fn is_local(&self) -> bool {
        self.list("host").all(|host| host.starts_with('/'))
    }

    /// All but the parameters of TLS.
    pub fn config(&self) -> Result<Config> {
        let mut pairs = String::new();
        for (key, value) in &self.0 {
            let key = match *key {
                "sslmode" | "sslrootcert" | "sslcert" | "sslkey" => continue,
                "keepalives_count" => "keepalives_retries",
                key => key,
            };
            pairs += &format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
        pairs.parse().context("its URL cannot be used")
    }

    /// How long connecting may take, if each of its servers uses up `connect_timeout`.
    pub fn patience(&self, config: &Config) -> Duration {
        let each = config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        each.saturating_mul(self.list("host").count() as u32)
    }
}

/// Its servers and its database, and nothing else.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ports: Vec<_> = self.list("port").collect();
        let servers = self.list("host").zip(ports.iter().cycle()).map(|(host, port)| {
            let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
            format!("{}:{port}", host.replace('/', "%2F"))
        });
        let servers = servers.collect::<Vec<_>>().join(",");
        write!(f, "postgres://{servers}/{}", self.get("dbname").unwrap_or_default())
    }
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address> {
        Address::parse(url, |_| None)
    }

    #[test]
    fn a_url_comes_before_the_variables() {
        let variables = |name: &str| name.starts_with("PGP").then(|| "7".to_owned());
        let url = "postgresql://a%40b@[::1]:1,db.example:2/te%20am?options=-c%20x%3D'y'";
        let address = Address::parse(url, variables).unwrap();
        assert_eq!(address.to_string(), "postgres://[::1]:1,db.example:2/te am");
        let config = address.config().unwrap();
        assert_eq!((config.get_user(), config.get_password()), (Some("a@b"), Some(&b"7"[..])));
        assert_eq!((config.get_ports(), config.get_options()), (&[1, 2][..], Some("-c x='y'")));
        assert!(!address.is_local());
        for local in ["postgres:///team", "postgres://%2Frun/team", "postgres://?host=/run"] {
            assert!(parse(local).unwrap().is_local(), "{local}");
        }
    }

    #[test]
    fn a_password_is_taken_whole_or_refused_and_is_never_shown() {
        let mut rng = fastrand::Rng::with_seed(10);
        let parts =
            ["QZ", "QZ", "QZ", "7", "@", ":", "/", "?", "#", "&", "=", ",", "[", "]", "'", "\\"];
        for _ in 0..3000 {
            let middle: String = (0..rng.usize(..6)).map(|_| rng.choice(parts).unwrap()).collect();
            let password = format!("{middle}QZ");
            let encoded: String = password.bytes().map(|byte| format!("%{byte:02X}")).collect();
            for written in [&password, &encoded] {
                for url in [
                    format!("postgres://me:{written}@db/team"),
                    format!("postgres://me:{written}@db?dbname=team"),
                    format!("postgres://me@db/team?password={written}"),
                    format!("postgres://db:5432?dbname=team&password={written}&user=me"),
                ] {
                    match parse(&url).and_then(|address| Ok((address.config()?, address))) {
                        Ok((config, address)) => {
                            assert_eq!(config.get_password(), Some(password.as_bytes()), "{url}");
                            assert_eq!(address.to_string(), "postgres://db:5432/team", "{url}");
                        }
                        Err(error) => {
                            assert!(*written != encoded, "{url}: {error:#}");
                            assert!(!format!("{error:#}").contains("QZ"), "{url}: {error:#}");
                        }
                    }
                }
            }
        }
    }
}
