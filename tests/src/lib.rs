//! What the end-to-end tests share: a scratch project that runs the binary, and loopback servers.

mod attempt;
mod bot;
mod chat;
mod guest;
mod manual;
mod mock;
mod postgres;
mod process;
mod project;
mod registry;
mod scoring;
mod server;
mod socket;
mod text;
mod tls;

pub use attempt::Attempt;
pub use bot::{RUN_BOT, numbered_prompts};
pub use chat::delta;
pub use guest::guest;
pub use manual::examples;
pub use mock::{Answer, Mock, Seen};
pub use postgres::{Cluster, Relay, Schema};
pub use process::{Running, python, wait_until};
pub use project::{Output, Project, repository};
pub use registry::{REGISTRY_LOGIN, Registry, digest};
pub use scoring::{assert_scorers_refused, hits, parrot, scored};
pub use server::{Response, Server};
pub use socket::{Socket, serve_sockets};
pub use text::{AWKWARD_PROMPTS, arbitrary_text};
pub use tls::{Authority, Identity, TlsMock, Tunnel};
