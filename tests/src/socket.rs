//! A WebSocket server on loopback.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

pub type Socket = tungstenite::WebSocket<TcpStream>;

/// Runs `script` on each connection, and gives the server's port.
pub fn serve_sockets(
    script: impl Fn(&mut Socket) -> tungstenite::Result<()> + Send + Sync + 'static,
) -> u16 {
    let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(script));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let script = script.clone();
            thread::spawn(move || {
                let mut socket = tungstenite::accept(stream).ok()?;
                script(&mut socket).ok()?;
                // Closing with unread data would reset the connection.
                std::iter::from_fn(|| socket.read().ok()).last()
            });
        }
    });
    port
}
