//! Hosts that skip a proxy, a proxy that wants a login, and WebSockets through one.

use witwire_testkit::{Answer, Attempt, Mock, Project, Tunnel, serve_sockets};

#[test]
fn a_host_in_no_proxy_is_reached_directly_whatever_the_proxy_is() {
    let (service, proxy) = (Mock::replying(), Mock::replying());
    let socks = format!("socks5://127.0.0.1:{}", proxy.port());
    let with_port = format!("127.0.0.1:{}", service.port());
    for (url, no_proxy) in
        [(&proxy.url(), "*"), (&proxy.url(), &with_port), (&socks, "127.0.0.0/8")]
    {
        let settings = format!("proxy = '{url}'\nno_proxy = '{no_proxy}'");
        Project::with_chat_bot(&service.url(), &settings).send(&["bot", "hi"]).is("answered");
    }
    let needs_it = Project::with_chat_bot(&service.url(), &format!("proxy = '{socks}'"));
    needs_it.run(&["send", "bot", "hi"]).refused(&["http://", "no_proxy"]);
    assert_eq!((service.calls(), proxy.calls()), (3, 0));
}

#[test]
fn a_proxy_that_wants_a_login_is_an_auth_failure_after_one_try() {
    let service = Mock::replying();
    for (plugin, scheme, method) in [
        ("openai-chat", "http", "POST"),
        ("openai-chat", "https", "CONNECT"),
        ("websocket", "ws", "CONNECT"),
        ("websocket", "wss", "CONNECT"),
    ] {
        let proxy = Mock::always(Answer::new(407, "text/plain", "Who are you?"));
        let endpoint = format!("{scheme}://127.0.0.1:{}", service.port());
        let project = Project::with_bot(plugin, &endpoint, &format!("proxy = '{}'", proxy.url()));
        project.send(&["bot", "hi"]).failed("auth", &["407"]);
        assert_eq!(Vec::from_iter(proxy.seen().iter().map(|seen| &seen.method)), [method]);
    }
    assert_eq!(service.calls(), 0);
}

#[test]
fn a_websocket_goes_through_a_tunnel_with_the_proxys_login() {
    let port = serve_sockets(|socket| socket.read().and_then(|frame| socket.send(frame)));
    let tunnel = Tunnel::to_port(port);
    let proxy = tunnel.url().replace("//", "//ada:dummy%2Fpassword@");
    let project = Project::with_bot(
        "websocket",
        &format!("ws://127.0.0.1:{port}/chat"),
        &format!("proxy = '{proxy}'"),
    );
    assert_eq!(project.send(&["bot", "hi"]).is("answered").reply(), "hi");
    let [head] = &tunnel.heads()[..] else { panic!("{:?}", tunnel.heads()) };
    assert!(head.starts_with(&format!("CONNECT 127.0.0.1:{port} ")), "{head}");
    assert!(head.contains("proxy-authorization: Basic YWRhOmR1bW15L3Bhc3N3b3Jk"), "{head}");
    project.assert_not_stored("password");
}
