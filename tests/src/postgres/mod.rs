//! PostgreSQL for tests, if `WITWIRE_TEST_POSTGRES` holds the URL of a server on this machine.

mod relay;

use std::process::Command;

use postgres::config::Host;
use postgres::{Client, Config, NoTls};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Identity, Output, repository};

pub use relay::Relay;

const NO_SERVER: &str =
    "this test needs PostgreSQL, and WITWIRE_TEST_POSTGRES is not set; run .ci/postgres test";

fn server() -> Option<String> {
    std::env::var("WITWIRE_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
}

/// An empty schema, which is dropped with all that it holds.
pub struct Schema {
    server: String,
    name: String,
}

impl Schema {
    /// None without a server.
    pub fn new() -> Option<Self> {
        let name = format!("test_{:x}", fastrand::u64(..));
        let schema = Self { server: server()?, name };
        schema.execute(&format!("CREATE SCHEMA {}", schema.name));
        Some(schema)
    }

    /// Fails the test without a server.
    #[track_caller]
    pub fn required() -> Self {
        Self::new().expect(NO_SERVER)
    }

    pub fn url(&self) -> String {
        let separator = if self.server.contains('?') { '&' } else { '?' };
        format!("{}{separator}options=-csearch_path%3D{}", self.server, self.name)
    }

    pub fn password(&self) -> String {
        let config: Config = self.server.parse().unwrap();
        String::from_utf8(config.get_password().expect("the URL has a password").into()).unwrap()
    }

    /// A way to the server that a test can break, and the schema's URL through it.
    pub fn relayed(&self) -> (Relay, String) {
        let config: Config = self.server.parse().unwrap();
        let Host::Tcp(host) = &config.get_hosts()[0] else { panic!("the URL needs a host") };
        let relay = Relay::to(host.clone(), config.get_ports()[0]);
        let url = format!("{}&sslmode=disable&host=127.0.0.1&port={}", self.url(), relay.port());
        (relay, url)
    }

    fn connect(&self) -> Client {
        self.url().parse::<Config>().unwrap().connect(NoTls).unwrap()
    }

    #[track_caller]
    pub fn execute(&self, statements: &str) {
        self.connect().batch_execute(statements).unwrap();
    }

    /// The rows of one statement, as an array of arrays.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> Value {
        let cell = |row: &postgres::Row, column| {
            let number = row.try_get::<_, Option<i64>>(column).map(Value::from);
            number.unwrap_or_else(|_| row.get::<_, Option<String>>(column).into())
        };
        let rows = self.connect().query(statement, &[]).unwrap();
        rows.iter().map(|row| Value::from_iter((0..row.len()).map(|at| cell(row, at)))).collect()
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.execute(&format!("DROP SCHEMA {} CASCADE", self.name));
        }
    }
}

/// A server of one test's own, which it may restart and reconfigure.
pub struct Cluster {
    folder: TempDir,
    url: String,
}

impl Cluster {
    /// Fails the test where the tests have no PostgreSQL.
    #[track_caller]
    pub fn start() -> Self {
        server().expect(NO_SERVER);
        let mut cluster = Self { folder: TempDir::new().unwrap(), url: String::new() };
        cluster.url = cluster.script("start").exits(0).stdout.trim().to_owned();
        cluster
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Ends the server as a crash does, and starts it again.
    pub fn restart(&self) {
        self.script("restart").exits(0);
    }

    /// Whether the files of its tables and indexes hold a text, once all is written to them.
    pub fn tables_hold(&self, text: &str) -> bool {
        self.url
            .parse::<Config>()
            .unwrap()
            .connect(NoTls)
            .unwrap()
            .batch_execute("CHECKPOINT")
            .unwrap();
        let mut grep = Command::new("grep");
        grep.args(["-rqF", text])
            .arg(self.folder.path().join("data/base"))
            .status()
            .unwrap()
            .success()
    }

    /// From now on it takes only TLS, with this certificate and key, and these clients.
    pub fn require_tls(&self, certificate: &str, key: &str, clients: Option<&str>) {
        let method = if clients.is_some() { "cert" } else { "scram-sha-256" };
        let authority = if clients.is_some() { "clients.crt" } else { "" };
        for (name, content) in [
            ("server.crt", certificate),
            ("server.key", key),
            ("clients.crt", clients.unwrap_or_default()),
            ("pg_hba.conf", &format!("hostssl all all 127.0.0.1/32 {method}\n")),
            ("postgresql.auto.conf", &format!("ssl = on\nssl_ca_file = '{authority}'\n")),
        ] {
            std::fs::write(self.folder.path().join("data").join(name), content).unwrap();
        }
        self.restart();
    }

    pub fn require_tls_as(&self, identity: &Identity, clients: Option<&str>) {
        self.require_tls(&identity.certificate_pem(), &identity.key_pem(), clients);
    }

    fn script(&self, mode: &str) -> Output {
        let mut script = Command::new(repository(".ci/postgres"));
        script.arg(mode).env("WITWIRE_POSTGRES_DIR", self.folder.path()).output().unwrap().into()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script("stop");
    }
}
