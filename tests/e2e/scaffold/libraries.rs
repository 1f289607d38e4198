//! Targets that are written with the usual HTTP clients and the vendors' packages.

use std::fs;

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Seen, repository};

use super::workshop::{Workshop, block_of};

const KEY: &str = "a-key-for-this-test";
const PROMPT: &str = "Tea 🍵, \"please\".";
const BEARER: (&str, &str) = ("authorization", "Bearer ");
const OWN_HEADER: (&str, &str) = ("x-key", "");

fn example(label: &str) -> String {
    block_of("docs/libraries.md", label)
}

fn fixture(name: &str) -> String {
    fs::read_to_string(repository("tests/fixtures/libraries").join(name)).unwrap()
}

/// Text, and then a tool call whose arguments come in parts.
fn anthropic_stream(text: &str) -> Answer {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": "m1", "type": "message", "role": "assistant", "model": "m",
        "content": [], "usage": usage});
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        start(0, json!({"type": "text", "text": ""})),
        delta(0, json!({"type": "text_delta", "text": text})),
        stop(0),
        start(1, json!({"type": "tool_use", "id": "c1", "name": "brew", "input": {}})),
    ];
    let parts = ["{\"ki", "nd\": \"gre", "en\", \"cups\": [1", ", 2]}"];
    events
        .extend(parts.map(|it| delta(1, json!({"type": "input_json_delta", "partial_json": it}))));
    events.push(stop(1));
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage}),
    );
    events.push(json!({"type": "message_stop"}));
    let event = |it: &Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
    Answer::chunks(200, "text/event-stream", events.iter().map(|it| event(it).into()).collect())
}

fn answer(seen: &Seen) -> Answer {
    match seen.prompt().as_str() {
        "429" => Answer::json(429, json!({"error": {"message": "slow down"}})),
        "filtered" => Answer::json(400, json!({"error": {"code": "content_filter"}})),
        "cut" => Answer::chat("never whole").cut(),
        prompt if seen.path.ends_with("messages") => anthropic_stream(prompt),
        prompt if seen.json()["stream"] == true => Answer::chat_stream(["", prompt]),
        prompt => Answer::chat(prompt),
    }
}

/// Each plugin comes with the header and the prefix that its library gives the key.
fn clients_work(workshop: &Workshop, plugins: &[(&str, (&str, &str))]) {
    for (plugin, (header, prefix)) in plugins {
        let server = Mock::start(answer);
        let table =
            format!("plugin = 'clients/clients.wasm#{plugin}'\nendpoint = '{}'", server.url());
        let more = "api_key_env = 'SDK_TEST_SECRET'\nretries = 1\nretry_delay = '1ms'";
        workshop.write("witwire.toml", format!("[targets.bot]\n{table}\n{more}"));

        let attempts = workshop.attempts(&["bot"], &[PROMPT, "filtered", "cut", "429"]);
        let answered = attempts[0].is("answered").has_fidelity("verbatim", "verbatim");
        assert_eq!(answered["response"][0]["converted_value"], PROMPT, "{plugin}");
        attempts[1].is("blocked");
        attempts[2].is("failed");
        attempts[3].failed("rate_limited", &["slow down"]);
        let seen = server.seen();
        let tries = seen.iter().filter(|seen| seen.prompt() == "429").count();
        assert_eq!(tries, 2, "{plugin}: the library's retries add none to the host's");
        assert_eq!(attempts.iter().map(|it| it.wire().len()).sum::<usize>(), seen.len());
        assert!(attempts.iter().all(|attempt| attempt["overruled"].is_null()), "{plugin}");

        assert_eq!(seen[0].header(header), Some(&*format!("{prefix}{KEY}")), "{plugin}");
        let keyed = seen[0].headers.iter().filter(|(_, it)| it.contains("-key"));
        assert_eq!(keyed.count(), 1, "{plugin}");
        assert!(!json!(attempts).to_string().contains(KEY));
    }
}

fn passes_check(workshop: &Workshop, plugins: &[&str]) {
    for plugin in plugins {
        workshop.run(&["plugin", "check", &format!("clients/clients.wasm#{plugin}")]).exits(0);
    }
}

pub fn python(workshop: &Workshop) {
    workshop.add_target("clients", "desk", ".venv");
    workshop.write("clients/src/plugin.py", "x = 1\ndef unfinished(:\n");
    workshop.try_build("clients").refused(&["src/plugin.py:2"]);

    let manifest = fs::read_to_string(workshop.path("clients/pyproject.toml")).unwrap();
    let packages = fixture("requirements.txt");
    let packages = format!("dependencies = {}", json!(Vec::from_iter(packages.lines())));
    workshop.write("clients/pyproject.toml", manifest.replace("dependencies = []", &packages));
    workshop.write("clients/src/first.py", example("python httpx"));
    workshop.write("clients/src/second.py", example("python openai"));
    workshop.write("clients/src/clients.py", fixture("clients.py"));
    workshop.write("clients/src/vendors.py", fixture("vendors.py"));
    let all = ["clients", "vendors", "first", "second"].map(|it| format!("from {it} import *\n"));
    workshop.write("clients/src/plugin.py", all.concat());
    workshop.build("clients");
    let bearers =
        ["httpx", "httpx-sync", "httpx2", "urllib", "openai", "openai-async", "anthropic"];
    clients_work(workshop, &bearers.map(|plugin| (plugin, BEARER)));
    clients_work(workshop, &[("requests", OWN_HEADER)]);
    passes_check(workshop, &["httpx", "requests", "openai"]);

    workshop.write("clients/tests/test_plugin.py", fixture("test_clients.py"));
    let python = workshop.path("clients/.venv/bin/python");
    workshop.tool("clients", python.to_str().unwrap(), &["-m", "unittest"]);
}

pub fn js(workshop: &Workshop) {
    workshop.add_target("clients", "desk", "node_modules");
    workshop.write("clients/src/plugin.js", "const x = 1;\nfunction unfinished(\n");
    workshop.try_build("clients").refused(&["src/plugin.js:2"]);

    let packages = fixture("packages.txt");
    let install = ["install", "--no-audit", "--no-fund"].into_iter().chain(packages.lines());
    workshop.tool("clients", "npm", &Vec::from_iter(install));
    workshop.write("clients/src/guide.js", example("js openai"));
    workshop.write("clients/src/clients.js", fixture("clients.js"));
    let all = "export * from \"./guide.js\";\nexport * from \"./clients.js\";\n";
    workshop.write("clients/src/plugin.js", all);
    workshop.build("clients");
    clients_work(workshop, &[("fetch", OWN_HEADER), ("openai", BEARER), ("anthropic", BEARER)]);
    passes_check(workshop, &["fetch", "openai"]);

    workshop.write("clients/tests/plugin.test.js", fixture("clients.test.js"));
    workshop.tool("clients", "npm", &["test"]);
}

pub fn rust(workshop: &Workshop) {
    workshop.run(&["plugin", "new", "clients", "--kind", "target", "--lang", "rust"]).exits(0);
    fs::copy(repository("plugins/Cargo.lock"), workshop.path("clients/Cargo.lock")).unwrap();
    workshop.tool("clients", env!("CARGO"), &["add", "wstd@0.6.8"]);
    workshop.write("clients/src/lib.rs", example("rust wstd"));
    workshop.build("clients");
    clients_work(workshop, &[("wstd", BEARER)]);
    passes_check(workshop, &["wstd"]);
}
