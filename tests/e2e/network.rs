//! Company networks: proxies, private authorities, client certificates and private addresses.

use witwire_testkit::{Answer, Attempt, Authority, Identity, Mock, Project, TlsMock, Tunnel};

const CA_FILE: &str = "ca_file = 'ca.pem'";

fn says(text: &str) -> Mock {
    Mock::always(Answer::chat(text))
}

#[track_caller]
fn reply(project: &Project) -> String {
    project.send(&["bot", "hi"]).is("answered").reply()
}

#[test]
fn a_targets_proxy_is_used_unless_no_proxy_lists_the_host() {
    let (service, proxy) = (says("direct"), says("by proxy"));
    for (no_proxy, expected) in [
        ("'other.test'", "by proxy"),
        ("'other.test, 127.0.0.1'", "direct"),
        ("['other.test', '127.0.0.1']", "direct"),
    ] {
        let settings = format!("proxy = '{}'\nno_proxy = {no_proxy}", proxy.url());
        assert_eq!(reply(&Project::with_chat_bot(&service.url(), &settings)), expected);
    }
    assert_eq!((proxy.calls(), service.calls()), (1, 2));
    assert_eq!(proxy.seen()[0].path, format!("{}/chat/completions", service.url()));
}

#[test]
fn a_loopback_endpoint_ignores_the_proxy_variables() {
    let (service, proxy) = (says("direct"), says("by proxy"));
    for host in ["127.0.0.1", "localhost"] {
        let project = Project::with_chat_bot(&format!("http://{host}:{}", service.port()), "");
        let project = project.env("HTTP_PROXY", &proxy.url()).env("all_proxy", &proxy.url());
        assert_eq!(reply(&project), "direct");
    }
}

#[test]
fn a_fault_says_that_a_proxy_was_used() {
    let hang_up = |_| Err::<std::net::TcpStream, _>(std::io::ErrorKind::Other.into());
    let (service, proxy) = (says("direct"), Mock::start_over(hang_up, |_| Answer::hang()));
    let project = Project::with_chat_bot(&service.url(), &format!("proxy = '{}'", proxy.url()));
    project.send(&["bot", "hi"]).failed("connection", &["proxy"]);
    assert_eq!(service.calls(), 0);
}

#[test]
fn a_private_authority_is_trusted_only_by_the_target_that_names_it() {
    let authority = Authority::new("company");
    let service = TlsMock::start(&authority.issue("127.0.0.1"), None, Answer::chat("secure"));
    let other =
        format!("plugin = 'openai-chat'\nendpoint = '{}'\nconfig.model = 'm'", service.url());
    let settings = format!("{CA_FILE}\n[targets.other]\n{other}");
    let project = Project::with_chat_bot(&service.url(), &settings);
    assert_eq!(reply(project.write("ca.pem", authority.pem())), "secure");
    let attempt = project.send(&["other", "hi"]);
    attempt.failed("connection", &["certificate", "ca_file"]);
    assert_eq!((service.connections(), service.mock.calls()), (2, 1));
}

#[test]
fn a_tls_fault_fails_once_and_names_the_cause() {
    let authority = Authority::new("company");
    for (identity, cause) in [
        (Authority::new("stranger").issue("127.0.0.1"), "issuer"),
        (authority.issue("other.test"), "name"),
        (authority.issue_expired("127.0.0.1"), "expired"),
    ] {
        let service = TlsMock::start(&identity, None, Answer::chat("secure"));
        let project = Project::with_chat_bot(&service.url(), CA_FILE);
        let attempt = project.write("ca.pem", authority.pem()).send(&["bot", "hi"]);
        assert_eq!(attempt.failed("connection", &["certificate", cause]).wire().len(), 1);
        assert_eq!((service.connections(), service.mock.calls()), (1, 0));
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_if_it_is_listed_current_and_for_this_host() {
    let [good, expired, misnamed] =
        [("127.0.0.1", 2200), ("127.0.0.1", 2001), ("other.test", 2200)]
            .map(|(name, until_year)| Identity::self_signed(name, until_year));
    let unlisted = Identity::self_signed("127.0.0.1", 2200);
    let listed = [&good, &expired, &misnamed].map(Identity::certificate_pem).concat();
    let send = |identity| {
        let service = TlsMock::start(identity, None, Answer::chat("secure"));
        Project::with_chat_bot(&service.url(), CA_FILE)
            .write("ca.pem", &listed)
            .send(&["bot", "hi"])
    };
    assert_eq!(send(&good).is("answered").reply(), "secure");
    for (identity, cause) in [(&expired, "expired"), (&misnamed, "name"), (&unlisted, "ca_file")] {
        send(identity).failed("connection", &["certificate", cause]);
    }
}

#[test]
fn a_client_certificate_is_presented_directly_and_through_a_proxy() {
    let authority = Authority::new("company");
    let (server, client) = (authority.issue("127.0.0.1"), authority.issue("client.test"));
    let service = TlsMock::start(&server, Some(&authority), Answer::chat("welcome"));
    let tunnel = Tunnel::to(&service.mock);
    for settings in [
        "client_cert = 'cert.pem'\nclient_key = 'key.pem'".to_owned(),
        format!("client_cert = 'both.pem'\nproxy = '{}'", tunnel.url()),
    ] {
        let project = Project::with_chat_bot(&service.url(), &format!("{CA_FILE}\n{settings}"));
        project.write("ca.pem", authority.pem()).write("cert.pem", client.certificate_pem());
        project.write("key.pem", client.key_pem());
        project.write("both.pem", client.certificate_pem() + &client.key_pem());
        assert_eq!(reply(&project), "welcome");
        let mut holders = project.files_holding(client.key_pem().lines().nth(1).unwrap());
        holders.sort();
        assert_eq!(holders, [project.path("both.pem"), project.path("key.pem")]);
    }
    let [head] = &tunnel.heads()[..] else { panic!("{:?}", tunnel.heads()) };
    assert!(head.starts_with(&format!("CONNECT 127.0.0.1:{} ", service.mock.port())), "{head}");
}

#[test]
fn a_missing_client_certificate_fails_once_and_names_the_cause() {
    let authority = Authority::new("company");
    let service = TlsMock::start(&authority.issue("127.0.0.1"), Some(&authority), Answer::hang());
    let project = Project::with_chat_bot(&service.url(), CA_FILE);
    let attempt = project.write("ca.pem", authority.pem()).send(&["bot", "hi"]);
    attempt.failed("connection", &["certificate"]);
    assert_eq!((service.connections(), service.mock.calls()), (1, 0));
}

#[test]
fn a_bad_network_setting_is_refused() {
    let service = says("unused");
    for (settings, words) in [
        ("ca_file = 'absent.pem'", ["ca_file", "absent.pem"]),
        ("ca_file = 'junk.pem'", ["ca_file", "junk.pem"]),
        ("client_cert = 'junk.pem'", ["client_cert", "junk.pem"]),
        ("client_key = 'junk.pem'", ["client_key", "client_cert"]),
        ("proxy = 'not a url'", ["proxy", "bot"]),
        ("allow = ['not a url']", ["allow", "not a url"]),
    ] {
        let project = Project::with_chat_bot(&service.url(), settings);
        project.write("junk.pem", "no PEM here").run(&["send", "bot", "hi"]).refused(&words);
    }
    assert_eq!(service.calls(), 0);
}

/// These need names that are not `localhost`, so the binary gets a resolver that knows only
/// loopback.
#[cfg(target_os = "linux")]
mod named_hosts {
    use std::process::Command;

    use base64::prelude::{BASE64_STANDARD, Engine};
    use witwire_testkit::repository;

    use super::*;

    const PUBLIC: &str = "chat.witwire.test";

    fn project(host: &str, service: &Mock, settings: &str) -> Project {
        let project =
            Project::with_chat_bot(&format!("http://{host}:{}", service.port()), settings);
        let (source, library) =
            (repository("tests/fixtures/resolve_to_loopback.c"), project.path("resolver.so"));
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]).args([&library, &source]).arg("-ldl");
        assert!(compile.status().unwrap().success());
        project.env("LD_PRELOAD", library.to_str().unwrap())
    }

    #[test]
    fn a_public_name_for_a_private_address_needs_permission() {
        let service = says("inside");
        let attempt = project(PUBLIC, &service, "").send(&["bot", "hi"]);
        assert_eq!(attempt.failed("denied", &[PUBLIC, "allow_private"]).wire().len(), 1);
        assert_eq!(service.calls(), 0);
        assert_eq!(reply(&project(PUBLIC, &service, "allow_private = true")), "inside");
    }

    #[test]
    fn a_name_that_is_plainly_private_just_works() {
        let service = says("inside");
        for host in ["localhost", "model-server", "chat.internal", "chat.home.arpa"] {
            assert_eq!(reply(&project(host, &service, "")), "inside");
        }
    }

    #[test]
    fn the_proxy_variables_are_the_default() {
        let (service, proxy) = (says("direct"), says("by proxy"));
        for (variable, no_proxy, settings, expected) in [
            ("HTTP_PROXY", "", "", "by proxy"),
            ("http_proxy", "other.test", "", "by proxy"),
            ("ALL_PROXY", "", "", "by proxy"),
            ("HTTPS_PROXY", "", "", "direct"),
            ("HTTP_PROXY", "other.test,.witwire.test", "", "direct"),
            ("HTTP_PROXY", "", "proxy = ''", "direct"),
        ] {
            let project = project(PUBLIC, &service, &format!("allow_private = true\n{settings}"));
            let project = project.env(variable, &proxy.url()).env("NO_PROXY", no_proxy);
            assert_eq!(reply(&project), expected, "{variable} {no_proxy} {settings}");
        }
    }

    #[test]
    fn a_proxy_may_be_private_and_its_password_is_not_recorded() {
        let (service, proxy) = (says("direct"), says("by proxy"));
        let url = format!("http://ada:dummy-password@proxy.witwire.test:{}", proxy.port());
        let project = project(PUBLIC, &service, "").env("HTTP_PROXY", &url);
        assert_eq!(reply(&project), "by proxy");
        let basic = BASE64_STANDARD.encode("ada:dummy-password");
        assert_eq!(
            proxy.seen()[0].header("proxy-authorization").unwrap(),
            format!("Basic {basic}")
        );
        assert!(project.files_holding("dummy-password").is_empty());
        assert!(project.files_holding(&basic).is_empty());
    }
}
