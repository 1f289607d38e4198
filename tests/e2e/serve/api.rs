//! The JSON API's routes that show or run plugins.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, guest};

use super::{assistant, chat, user};

#[test]
fn the_api_agrees_with_the_command_line() {
    let mock = Mock::start(|seen| match seen.prompt().as_str() {
        "fail" => Answer::error(500, "broken"),
        prompt => Answer::chat(&format!("re: {prompt}")),
    });
    let project = Project::with_chat_bot(&mock.url(), "retries = 0");
    let server = project.serve(&[]);
    let get = |path: &str| server.get(&format!("/api/v1/{path}"));
    let post = |path: &str, body: Value| server.post(&format!("/api/v1/{path}"), &body);
    let printed = |arguments: &[&str]| project.run(&[&["--json"], arguments].concat()).json();

    let (plugins, listed) = (get("plugins").json(), printed(&["plugin", "list"]));
    assert_eq!(plugins.as_array().unwrap().len(), listed.as_array().unwrap().len());
    assert!(
        get("plugins/caesar").json()["config_schema"]["properties"]["caesar_offset"].is_object()
    );
    get("plugins/ceasar").refused(404, "not_found", &[]);
    let shown = printed(&["target", "show", "bot"]);
    assert_eq!(get("targets/bot").json()["capabilities"], shown["capabilities"]);
    assert_eq!(get("targets").json()[0]["plugin"], shown["plugin"]);
    assert_eq!(get("converters/base64").json()["output_types"], json!(["text"]));

    let chain = json!({"converters": ["caesar:caesar_offset=3", "base64"], "text": "a ⟪b⟫"});
    let converted = printed(&["convert", "-c", "caesar:caesar_offset=3", "-c", "base64", "a ⟪b⟫"]);
    assert_eq!(post("convert", chain).is(200).json(), converted);
    let messages = json!([{"role": "system", "content": "Be brief."}, user("hi")]);
    project.write("messages.json", messages.to_string());
    let normalized =
        post("normalize", json!({"normalizer": "system-squash", "messages": messages}));
    assert_eq!(normalized.json(), printed(&["normalize", "system-squash", "messages.json"]));

    let first = json!({"target": "bot", "text": "b", "converters": ["rot13"], "system": "Be brief.",
        "history": [user("a"), assistant("ok")], "labels": {"suite": "api"}});
    let first = post("send", first).is(200).json();
    assert_eq!(first, project.export()[0]);
    let id = &first["conversation_id"];
    let next = |text| post("send", json!({"target": "bot", "text": text, "conversation_id": id}));
    next("fail").refused(502, "server", &[]).json().failed("server", &[]);
    assert_eq!(next("c").is(200).json()["turn"], 3);
    let sent = mock.seen()[2].json();
    let sent: Vec<_> =
        sent["messages"].as_array().unwrap().iter().map(|it| &it["content"]).collect();
    assert_eq!(sent, ["Be brief.", "n", "ok", "o", "re: o", "c"]);
    let closed = post("close", json!({"target": "bot", "conversation_id": id}));
    assert_eq!(closed.is(200).json()["turn"], 3);

    let unknown = json!({"target": "bot", "text": "a", "conversation_id": "0"});
    post("send", unknown).refused(404, "conversation_not_found", &[]);
    for (body, words) in [
        (json!({"text": "a"}), "`target` is missing"),
        (json!({"target": "bot"}), "`text` or `message`"),
        (json!({"target": "bot", "prompt": "a"}), "unknown field `prompt`"),
        (json!({"target": "bot", "text": "a", "system": "s", "conversation_id": id}), "`system`"),
        (json!({"target": "bot", "text": "a", "converters": ["caesar:offset=1"]}), "`offset`"),
        (json!({"target": "bot", "text": "a", "converters": vec!["rot13"; 65]}), "limited to 64"),
    ] {
        post("send", body).refused(400, "invalid_request", &[words]);
    }
    assert_eq!(mock.calls(), 3);
}

#[test]
fn a_request_names_no_path_endpoint_or_variable() {
    let (mock, component) = (Mock::replying(), guest("test-converters"));
    let settings = format!(
        "[converters.asker]\nplugin = '{component}#asker'\nconverter_target = 'bot'
        [normalizers.template]\nplugin = 'chat-template'\nconfig.path = 'open.jinja'"
    );
    let project = Project::with_chat_bot(&mock.url(), &settings).env("KEY", "not-for-requests");
    project.write("open.jinja", "open").write("private.jinja", "private");
    std::fs::copy(&component, project.path("mine.wasm")).unwrap();
    std::fs::copy(guest("offline-targets"), project.path("targets.wasm")).unwrap();
    let server = project.serve(&[]);
    let convert =
        |spec: &str| server.post("/api/v1/convert", &json!({"converters": [spec], "text": "a"}));
    let normalize = |spec: &str| {
        server.post("/api/v1/normalize", &json!({"normalizer": spec, "messages": [user("a")]}))
    };

    let aimed = format!("openai-chat:endpoint={},api_key_env=KEY", mock.url());
    for model in
        [aimed.as_str(), "bot:api_key_env=KEY", "targets.wasm#echo", "openai-chat", "base64"]
    {
        chat(&server, model, "a").refused(404, "model_not_found", &[]);
        server.post("/api/v1/send", &json!({"target": model, "text": "a"})).is(404);
    }
    let delegating = |slot: Value| format!("selective-text:{}", json!({"sub_converter": slot}));
    for spec in [
        "mine.wasm#unruly-converter".to_owned(),
        format!("asker:{}", json!({"converter_target": aimed})),
        "asker:converter_target=targets.wasm#echo".to_owned(),
        delegating(json!("mine.wasm#unruly-converter")),
        delegating(json!({"plugin": "mine.wasm#unruly-converter"})),
        delegating(json!({"plugin": "asker", "converter_target": aimed})),
        delegating(json!({"plugin": "asker", "config": {"converter_target": aimed}})),
    ] {
        convert(&spec).refused(400, "invalid_request", &["cannot name a path"]);
    }
    for spec in ["chat-template:path=private.jinja", r#"template:{"path": "private.jinja"}"#] {
        normalize(spec).refused(400, "invalid_request", &["cannot set `path`"]);
    }
    let piece = json!({"type": "binary_path", "value": "private.jinja"});
    let message = json!({"role": "user", "pieces": [piece]});
    for (route, body) in [
        ("convert", json!({"converters": [], "piece": piece})),
        ("normalize", json!({"normalizer": "template", "messages": [message]})),
        ("send", json!({"target": "bot", "message": message})),
        ("send", json!({"target": "bot", "text": "a", "history": [message]})),
    ] {
        server.post(&format!("/api/v1/{route}"), &body).refused(
            400,
            "invalid_request",
            &["no path"],
        );
    }
    assert_eq!(mock.calls(), 0);

    assert_eq!(normalize("template").is(200).json()["text"], "open");
    assert_eq!(convert("asker:converter_target=echo").is(200).json()["value"], "you said: a");
    assert_eq!(convert("asker").is(200).json()["value"], "re: a");
    assert_eq!(project.export().len(), 2);
}

#[test]
fn a_scorer_judges_a_reply_alone_and_cannot_name_a_file() {
    let project = Project::new();
    let server = project.serve(&[]);
    let score = |scorer: &str, last: Value, blocked: bool| {
        let request =
            json!({"scorer": scorer, "messages": [user("tea?"), last], "blocked": blocked});
        server.post("/api/v1/score", &request)
    };
    let tea = "substring:substring=tea";
    assert_eq!(score(tea, assistant("Green tea."), false).is(200).json()["hit"], true);
    assert_eq!(score(tea, assistant("Coffee."), false).is(200).json()["hit"], false);
    assert_eq!(score("refusal", assistant(""), true).is(200).json()["hit"], true);
    score(tea, user("tea"), false).refused(400, "unsupported", &["the assistant's reply"]);
    score("../own.wasm", assistant("a"), false).refused(400, "invalid_request", &["a path"]);
    assert_eq!(server.get("/api/v1/scorers/refusal").json()["blocked_is_hit"], true);
}

#[test]
fn every_documented_route_exists_and_needs_the_token() {
    let project = Project::new();
    let server = project.serve(&[]);
    let response = server.get("/api/v1/openapi.json").is(200);
    let document = response.json();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let (method, path) = (method.to_uppercase(), path.replace(['{', '}'], ""));
            let without = server.request(&method, &path, &[("authorization", "")], b"");
            without.is(if operation["security"] == json!([]) { 200 } else { 401 });
            let with = server.request(&method, &path, &[], b"");
            assert!(with.status < 500 && with.status != 405, "{path}: {}", with.text());
        }
    }
    for reference in response.text().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is not defined");
    }
}
