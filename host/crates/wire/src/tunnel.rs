//! A `ws://` handshake through a proxy. A proxy drops `Upgrade` from a request that it forwards, so
//! RFC 6455 (section 4.1) asks for `CONNECT`, which reqwest uses only under TLS.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Incoming;
use hyper::rt::{Read, Write};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use reqwest::{Body, ResponseBuilderExt};
use tokio::net::TcpStream;
use url::{Position, Url};

/// The status with which a proxy answered `CONNECT`.
#[derive(Debug, thiserror::Error)]
#[error("the proxy answered CONNECT with HTTP {0}")]
pub struct Refused(pub u16);

pub async fn execute(
    handshake: reqwest::Request,
    proxy: &Url,
    tls: Arc<rustls::ClientConfig>,
) -> Result<reqwest::Response> {
    let (host, port) = host_and_port(handshake.url())?;
    let authority = format!("{host}:{port}");
    let mut connect = hyper::Request::connect(&authority).header("host", &authority);
    if !proxy.username().is_empty() || proxy.password().is_some() {
        let pair = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
        let pair = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
        connect = connect.header("proxy-authorization", format!("Basic {pair}"));
    }
    let connect = connect.body(Body::default())?;

    let (host, port) = host_and_port(proxy)?;
    let host = host.trim_matches(['[', ']']);
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    let answer = if proxy.scheme() == "https" {
        let secure =
            tokio_rustls::TlsConnector::from(tls).connect(host.to_owned().try_into()?, stream);
        exchange(TokioIo::new(secure.await?), connect).await?
    } else {
        exchange(TokioIo::new(stream), connect).await?
    };
    if !answer.status().is_success() {
        return Err(Refused(answer.status().as_u16()).into());
    }

    let path = &handshake.url()[Position::BeforePath..];
    let mut request = hyper::Request::get(path).body(Body::default())?;
    *request.headers_mut() = handshake.headers().clone();
    let response = exchange(hyper::upgrade::on(answer).await?, request).await?;
    let mut response = response.map(Body::wrap);
    let located = hyper::Response::builder().url(handshake.url().clone()).body(())?;
    response.extensions_mut().extend(located.into_parts().0.extensions);
    Ok(response.into())
}

fn host_and_port(url: &Url) -> Result<(&str, u16)> {
    url.host_str().zip(url.port_or_known_default()).context("the URL has no host")
}

async fn exchange(
    stream: impl Read + Write + Send + Unpin + 'static,
    request: hyper::Request<Body>,
) -> Result<hyper::Response<Incoming>> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await?)
}
