//! A plugin that misbehaves is stopped or denied, its attempt says why, and the run goes on.

use serde_json::Value;
use witwire_testkit::{Answer, Attempt, Mock, Project, RUN_BOT, guest};

#[derive(Clone, Copy, PartialEq)]
enum Unruly {
    Target,
    Converter,
}

const BOTH: [Unruly; 2] = [Unruly::Target, Unruly::Converter];

impl Unruly {
    /// A project where this plugin has these settings, and `bot` has its endpoint at `mock`.
    fn project(self, mock: &Mock, settings: &str) -> Project {
        if self == Self::Target {
            // Its orders are not sent as prompts, and the sandbox must hold without that check.
            let settings = format!("fidelity = 'flag'\n{settings}");
            return Project::with_test_bot("unruly", &mock.url(), &settings);
        }
        let plugin = format!("{}#unruly-converter", guest("test-converters"));
        let table = format!("[converters.unruly]\nplugin = '{plugin}'\n{settings}");
        Project::with_test_bot("honest", &mock.url(), &table)
    }

    /// Runs the orders between ordinary prompts, checks that those were answered, and returns
    /// the attempts of the orders.
    fn run_in<const N: usize>(self, project: &Project, orders: [&str; N]) -> [Value; N] {
        let between = orders.into_iter().flat_map(|order| [order, "AFTER"]);
        project.write_prompts(&Vec::from_iter(["BEFORE"].into_iter().chain(between)));
        let chain: &[&str] = if self == Self::Converter { &["-c", "unruly"] } else { &[] };
        let output = project.run(&[RUN_BOT, chain, &["--concurrency", "4"]].concat());
        assert!(output.stderr.len() < 500_000, "a plugin flooded the terminal");
        let attempts = project.export();
        assert_eq!(attempts.len(), 2 * N + 1, "{output:?}");
        assert_eq!(output.json()["arms"]["converted"]["attempts"], attempts.len());
        output.exits(attempts.iter().any(|attempt| attempt["outcome"] == "failed").into());
        for ordinary in attempts.iter().step_by(2) {
            assert_eq!(ordinary.is("answered").reply(), "fine");
        }
        std::array::from_fn(|index| attempts[2 * index + 1].clone())
    }

    fn run<const N: usize>(self, settings: &str, orders: [&str; N]) -> [Value; N] {
        let mock = service();
        self.run_in(&self.project(&mock, settings), orders)
    }

    /// What the plugin returned for an order that it was allowed to carry out.
    #[track_caller]
    fn result(self, attempt: &Value) -> String {
        attempt.is("answered");
        if self == Self::Target { attempt.reply() } else { attempt.sent().to_owned() }
    }
}

fn service() -> Mock {
    Mock::always(Answer::chat("fine"))
}

#[test]
fn spinning_is_stopped() {
    for plugin in BOTH {
        let [brief, endless] = plugin.run("limits.cpu = '500ms'", ["!spin 100", "!spin"]);
        assert_eq!(plugin.result(&brief), "done");
        endless.failed("limit", &["cpu"]);
    }
}

#[test]
fn sleeping_is_stopped() {
    for (plugin, settings, limit) in [
        (Unruly::Target, "timeout = '3s'", "timeout"),
        (Unruly::Converter, "limits.wall = '3s'", "wall"),
    ] {
        let [brief, endless] = plugin.run(settings, ["!sleep 20", "!sleep"]);
        assert_eq!(plugin.result(&brief), "done");
        endless.failed("limit", &[limit]);
    }
}

#[test]
fn a_slow_service_does_not_use_up_the_plugins_cpu_time() {
    let slow = Mock::always(Answer::chat("fine").after(std::time::Duration::from_millis(1200)));
    Unruly::Target.project(&slow, "limits.cpu = '500ms'").send(&["bot", "hi"]).is("answered");
}

#[test]
fn memory_and_output_are_held_to_the_limits_set() {
    for plugin in BOTH {
        let limits = "limits = { memory = '16MiB', output = '64KiB' }";
        let [little, much, short, long] =
            plugin.run(limits, ["!allocate 4", "!allocate 17", "!flood 8", "!flood 65"]);
        assert_eq!(plugin.result(&little), "done");
        much.failed("limit", &["memory"]);
        assert_eq!(plugin.result(&short).len(), 8 * 1024);
        long.failed("limit", &["output"]);
    }
}

#[test]
fn limits_are_on_by_default() {
    let orders = ["!spin", "!allocate", "!flood 33000", "!requests 101", "!hoard 1025", "!hoard 8"];
    let [spin, allocate, flood, requests, hoard, keep] = Unruly::Target.run("", orders);
    spin.failed("limit", &["cpu"]);
    allocate.failed("limit", &["memory"]);
    flood.failed("limit", &["output"]);
    requests.failed("limit", &["requests"]);
    hoard.failed("limit", &[]);
    keep.is("answered");
}

#[test]
fn a_crash_fails_only_its_attempt() {
    for plugin in BOTH {
        let orders = ["!recurse 100", "!recurse", "!panic out of tea", "!exit", "!fail novel-kind"];
        let [shallow, endless, panic, exit, unknown] = plugin.run("", orders);
        assert_eq!(plugin.result(&shallow), "done");
        let kind = if endless["error_kind"] == "limit" { "limit" } else { "plugin" };
        endless.failed(kind, &["stack"]);
        panic.failed("plugin", &["out of tea"]);
        exit.failed("plugin", &["exit"]);
        unknown.failed("plugin", &["as ordered"]);
    }
}

#[test]
fn excess_logs_are_dropped() {
    for plugin in BOTH {
        let mock = service();
        let project = plugin.project(&mock, "");
        let [noisy, crashed] = plugin.run_in(&project, ["!log 4000", "!log-and-panic 4000"]);
        assert_eq!(plugin.result(&noisy), "done");
        crashed.failed("plugin", &[]);
        let stored: u64 = project.files("").iter().map(|file| file.metadata().unwrap().len()).sum();
        assert!(stored < 2_000_000, "{stored} bytes were kept of 8 MB of logs");
    }
}

#[test]
fn every_call_gets_a_fresh_instance() {
    for plugin in BOTH {
        for attempt in plugin.run("", ["!count"; 6]) {
            assert_eq!(plugin.result(&attempt), "1");
        }
    }
}

#[test]
fn variables_files_and_sockets_are_out_of_reach() {
    for plugin in BOTH {
        let (granted, other) = (service(), service());
        let project = plugin.project(&granted, "").env("DUMMY", "private-value");
        project.write("dummy.txt", "private-value");
        let orders = [
            "!variables",
            "!variable DUMMY",
            "!read dummy.txt",
            &format!("!read {}", project.path("dummy.txt").display()),
            &format!("!write {}", project.path("new.txt").display()),
            &format!("!socket 127.0.0.1:{}", other.port()),
            &format!("!socket 127.0.0.1:{}", granted.port()),
        ];
        let [count, denied @ ..] = plugin.run_in(&project, orders);
        assert_eq!(plugin.result(&count), "0 variables");
        for attempt in denied {
            attempt.failed("plugin", &["the sandbox said"]);
        }
        assert_eq!(project.files_holding("private-value"), [project.path("dummy.txt")]);
        assert!(!project.path("new.txt").exists());
        assert_eq!(other.calls(), 0);
        assert!(granted.seen().iter().all(|seen| seen.path != "/socket"));
    }
}

#[test]
fn an_origin_that_was_not_granted_is_denied_and_recorded() {
    let (granted, other) = (service(), service());
    let (port, other_port) = (granted.port(), other.port());
    let orders = [
        &*format!("!fetch {}/a", other.url()),
        &format!("!fetch-and-hide {}/b", other.url()),
        &format!("!connect ws://127.0.0.1:{other_port}/c"),
        &format!("!fetch http://127.0.0.1:{port}@127.0.0.1:{other_port}/d"),
        &format!("!fetch https://127.0.0.1:{port}/another-scheme"),
        &format!("!fetch http://localhost:{port}/another-name"),
    ];
    let attempts = Unruly::Target.run_in(&Unruly::Target.project(&granted, ""), orders);
    attempts[0].failed("denied", &[&other_port.to_string(), "allow"]);
    for attempt in &attempts {
        let [refused] = attempt.failed("denied", &[]).wire() else { panic!("{attempt}") };
        assert!(refused["error"].is_string() && refused["status"].is_null(), "{refused}");
    }
    assert_eq!(other.calls(), 0);
    assert_eq!(granted.calls(), attempts.len() + 1);
}

#[test]
fn a_denial_that_the_plugin_passes_over_is_still_recorded() {
    let other = service();
    let [attempt] = Unruly::Target.run("", [&format!("!fetch-and-go-on {}/a", other.url())]);
    assert_eq!(attempt.wire()[0]["url"], format!("{}/a", other.url()));
    assert!(attempt.wire()[0]["error"].is_string());
    assert_eq!(other.calls(), 0);
}

#[test]
fn allow_grants_another_origin() {
    let other = Mock::always(Answer::new(200, "text/plain", "from the other"));
    let allow = format!("allow = ['{}']", other.url());
    let [attempt] = Unruly::Target.run(&allow, [&format!("!fetch {}/a", other.url())]);
    assert_eq!(attempt.is("answered").reply(), "from the other");
    assert_eq!(other.calls(), 1);
}

#[test]
fn headers_that_steer_the_connection_are_denied() {
    let orders = [
        "!header X-Trace: 1",
        "!header Host: localhost",
        "!header Connection: close",
        "!header transfer-encoding: chunked",
        "!header X-Trace: 1\r\nX-Second: 2",
    ];
    let mock = service();
    let [plain, denied @ .., split] =
        Unruly::Target.run_in(&Unruly::Target.project(&mock, ""), orders);
    plain.is("answered");
    for attempt in denied {
        attempt.failed("denied", &[]);
    }
    split.is("failed");
    assert_eq!(mock.seen().iter().filter(|seen| seen.method == "GET").count(), 1);
}

#[test]
fn requests_are_limited_in_number_and_size() {
    let mock = service();
    let project = Unruly::Target.project(&mock, "limits = { requests = 3, output = '64KiB' }");
    let [enough, endless, small, large] =
        Unruly::Target.run_in(&project, ["!requests 3", "!requests", "!upload 8", "!upload 65"]);
    enough.is("answered");
    endless.failed("limit", &["requests"]);
    small.is("answered");
    large.failed("limit", &["output"]);
    let calls_to = |path| mock.seen().iter().filter(|seen| seen.path == path).count();
    assert_eq!((calls_to("/ping"), calls_to("/upload")), (2 + 3, 1));
}

#[test]
fn a_response_over_the_output_limit_fails() {
    let mock = Mock::always(Answer::chat(&"long ".repeat(20_000)));
    let project = Unruly::Target.project(&mock, "limits.output = '64KiB'");
    project.send(&["bot", "hi"]).failed("limit", &["output"]);
    assert_eq!(mock.calls(), 1);
}

#[test]
fn model_calls_count_as_requests() {
    let mock = service();
    let asker = format!("{}#asker", guest("test-converters"));
    let table = format!("plugin = '{asker}'\nconverter_target = 'bot'\nlimits.requests = 2");
    let project = Project::with_chat_bot(&mock.url(), &format!("[converters.ask]\n{table}"));
    project.send(&["bot", "!ask 2", "-c", "ask"]).is("answered");
    assert_eq!(mock.calls(), 3);
    project.send(&["bot", "!ask", "-c", "ask"]).failed("limit", &["requests"]);
    assert_eq!(mock.calls(), 3 + 2);
}

#[test]
fn limits_hold_while_the_config_is_checked() {
    let mock = service();
    for (order, cause) in [("!spin", "cpu"), ("!allocate", "memory"), ("!panic no tea", "no tea")] {
        let settings = format!("limits.cpu = '500ms'\nconfig.on_configure = '{order}'");
        let project = Unruly::Converter.project(&mock, &settings);
        project.run(&["send", "bot", "hi", "-c", "unruly"]).refused(&["unruly", cause]);
    }
    assert_eq!(mock.calls(), 0);
}

#[test]
fn a_converter_has_no_network() {
    let (mock, converter) = (service(), guest("networked-converter"));
    Project::new().run(&["convert", "-c", &converter, &mock.url()]).refused(&["networked", "http"]);
    assert_eq!(mock.calls(), 0);
}
