//! `serve`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use serde_json::json;
use tokio::net::TcpListener;
use witwire_host::config::{Config, Size, Span};
use witwire_host::{Secrets, read_config};
use witwire_server::{self, Guard, Library, Limits, Server, Watcher};

use super::terminal::tell;
use super::{Global, Held};
use crate::global::DEFAULT_CONFIG;

#[derive(Args)]
pub struct Serve {
    /// The address and port; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Also answer to this host name; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How many requests may be at work at once
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = value_parser!(u32).range(1..=witwire_host::run::MOST_IN_FLIGHT as i64))]
    concurrency: u32,
    /// How many more may wait; any beyond them get a 429
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = value_parser!(u32).range(..=1_000_000))]
    queue: u32,
    /// The largest request body; a larger one gets a 413
    #[arg(long, value_name = "SIZE", default_value = "32MiB")]
    max_body: Size,
    /// How long a conversation waits for its next turn before it is closed
    #[arg(long, value_name = "DURATION", default_value = "30m")]
    conversation_timeout: Span,
    /// How long a shutdown waits for what is in flight before it marks that as interrupted
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    grace: Span,
}

pub async fn serve(global: &Global, args: Serve) -> Result<Held> {
    let given = std::env::var_os("WITWIRE_TOKEN").map(|token| token.to_string_lossy().into_owned());
    let token = given.clone().map_or_else(witwire_server::new_token, Ok)?;
    let listener = TcpListener::bind(&args.listen).await.with_context(|| {
        format!("cannot listen on `{}`; give --listen a free ADDRESS:PORT", args.listen)
    })?;
    let mut address = listener.local_addr()?;
    let guard = Guard::new(&token, address.ip(), &args.allow_host)?;
    if !address.ip().is_loopback() {
        tell(
            "warning: other machines can connect, and the token travels in the clear; put a TLS proxy in front",
        );
    }

    let watcher = watcher(global);
    let library = Library::new(global.host(args.concurrency as usize, Secrets::Required).await?);
    for problem in library.fill(None).await? {
        tell(&format!("warning: {problem}"));
    }
    let limits = Limits {
        concurrency: args.concurrency,
        queue: args.queue,
        body: args.max_body,
        idle: args.conversation_timeout.0,
        grace: args.grace.0,
    };
    global.catch_signals()?;
    let server = Server::new(global.create_record()?, guard, library, limits);

    address.set_ip(match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        one => one,
    });
    let (url, generated) = (format!("http://{address}"), given.is_none().then_some(token));
    let fragment = generated.as_ref().map(|token| format!("#token={token}")).unwrap_or_default();
    let viewer = format!("{url}/{fragment}");
    global.print(&json!({"url": url, "viewer": viewer, "token": generated}), |_| {
        let token = generated.as_deref().unwrap_or("the value of WITWIRE_TOKEN");
        format!("Listening on {url}\nGateway: {url}/v1\nViewer: {viewer}\nToken: {token}")
    })?;
    server.run(listener, watcher).await;
    Ok(true)
}

fn watcher(global: &Global) -> Watcher {
    let path = global.config.clone().unwrap_or_else(|| DEFAULT_CONFIG.into());
    let is_optional = global.config_file().is_none();
    Watcher::new(path.clone(), move || match is_optional && !path.exists() {
        true => Ok(Config::default()),
        false => Ok(read_config(&path)?),
    })
}
