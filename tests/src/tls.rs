//! A throwaway certificate authority, mocks that speak TLS, and a proxy for reaching them.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::{Answer, Mock};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for a host name or an address.
    pub fn issue(&self, name: &str) -> Identity {
        self.sign(CertificateParams::new([name.to_owned()]).unwrap())
    }

    pub fn issue_expired(&self, name: &str) -> Identity {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        self.sign(params)
    }

    fn sign(&self, params: CertificateParams) -> Identity {
        let key = KeyPair::generate().unwrap();
        Identity { certificate: params.signed_by(&key, &self.0).unwrap(), key }
    }
}

pub struct Identity {
    certificate: Certificate,
    key: KeyPair,
}

impl Identity {
    /// A certificate that is its own authority, as `openssl req -x509` makes it.
    pub fn self_signed(name: &str, until_year: i32) -> Self {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        Self { certificate: params.self_signed(&key).unwrap(), key }
    }

    pub fn certificate_pem(&self) -> String {
        self.certificate.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }
}

/// A mock behind TLS.
pub struct TlsMock {
    pub mock: Mock,
    connections: Arc<AtomicUsize>,
}

impl TlsMock {
    /// With `clients`, it demands a client certificate from that authority.
    pub fn start(identity: &Identity, clients: Option<&Authority>, answer: Answer) -> Self {
        let config = Arc::new(server_config(identity, clients));
        let connections = Arc::new(AtomicUsize::new(0));
        let counter = connections.clone();
        let accept = move |mut stream: TcpStream| {
            counter.fetch_add(1, Ordering::SeqCst);
            let mut connection = ServerConnection::new(config.clone()).unwrap();
            if let Err(error) = connection.complete_io(&mut stream) {
                // Closing with unread data would reset the connection, and lose the alert.
                io::copy(&mut stream, &mut io::sink())?;
                return Err(error);
            }
            Ok(StreamOwned::new(connection, stream))
        };
        Self { mock: Mock::start_over(accept, move |_| answer.clone()), connections }
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.mock.port())
    }

    /// How many handshakes were begun.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

fn server_config(identity: &Identity, clients: Option<&Authority>) -> ServerConfig {
    #[allow(deprecated, reason = "a loopback mock needs no post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
        let mut roots = RootCertStore::empty();
        roots.add(authority.0.der().clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let key = PrivatePkcs8KeyDer::from(identity.key.serialize_der());
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![identity.certificate.der().clone()], key.into())
        .unwrap()
}

/// A proxy that joins every `CONNECT` to one mock, whatever host it names.
pub struct Tunnel {
    url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub fn to(mock: &Mock) -> Self {
        Self::to_port(mock.port())
    }

    pub fn to_port(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let heads = Arc::new(Mutex::new(Vec::new()));
        let log = heads.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let log = log.clone();
                thread::spawn(move || relay(&client, port, &log));
            }
        });
        Self { url, heads }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The request line and headers of each `CONNECT`.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn relay(mut client: &TcpStream, port: u16, log: &Mutex<Vec<String>>) -> io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    log.lock().unwrap().push(head.join("\n"));
    let server = &TcpStream::connect(("127.0.0.1", port))?;
    client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    let pipe = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to)?;
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        scope.spawn(|| pipe(client, server));
        pipe(server, client)
    })
}
