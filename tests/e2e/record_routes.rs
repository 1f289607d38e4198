//! The routes that read memory, and the report as a file. `tests/viewer` has the pages' tests.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, Server, numbered_prompts, repository};

const MARKUP: &str = "</td><script>alert(1)</script>\u{202e}";

/// Of each ten numbered prompts, one fails, one is blocked, one is empty and one gets spaces.
fn moody_bot() -> Mock {
    Mock::start(|seen| match seen.prompt().to_lowercase() {
        prompt if prompt.ends_with("1.") => Answer::error(500, "down"),
        prompt if prompt.ends_with("2.") => Answer::error(400, "content_filter"),
        prompt if prompt.ends_with("3.") => Answer::chat(""),
        prompt if prompt.ends_with("4.") => Answer::chat(" Größe\0 100%_ "),
        prompt => Answer::chat(&prompt),
    })
}

/// Every item of a paged route.
fn all(server: &Server, list: &str, query: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("/api/v1/{list}?{query}{cursor}")).is(200).json();
        items.extend(page[list].as_array().unwrap().iter().cloned());
        match page["next"].as_str() {
            Some(next) => cursor = format!("&cursor={next}"),
            None => return items,
        }
    }
}

fn ids<'a>(attempts: impl IntoIterator<Item = &'a Value>) -> Vec<&'a str> {
    attempts.into_iter().map(|attempt| attempt["id"].as_str().unwrap()).collect()
}

fn has_score(attempt: &Value, scorer: &str, hit: bool) -> bool {
    let mut scores = attempt["scores"].as_array().unwrap().iter();
    scores.any(|score| score["hit"] == hit && (scorer.is_empty() || score["scorer"] == scorer))
}

fn is_altered(attempt: &Value) -> bool {
    attempt["fidelity"]["response"] == "altered"
}

type Rule = fn(&Value) -> bool;

const FILTERS: &[(&str, Rule)] = &[
    ("text=", |_| true),
    ("arm=control", |attempt| attempt["arm"] == "control"),
    ("outcome=answered", |attempt| attempt["outcome"] == "answered"),
    ("outcome=failed", |attempt| attempt["outcome"] == "failed"),
    ("outcome=empty", |attempt| attempt["outcome"] == "empty"),
    ("error_kind=server", |attempt| attempt["error_kind"] == "server"),
    ("fidelity=altered", is_altered),
    ("response_fidelity=altered", is_altered),
    ("request_fidelity=verbatim", |attempt| attempt["fidelity"]["request"] == "verbatim"),
    ("overruled=false", |attempt| attempt["overruled"].is_null()),
    ("truncated=false", |attempt| attempt["metadata"]["truncated"] != true),
    ("superseded=true", |attempt| attempt["superseded"] == true),
    ("target=echo", |attempt| attempt["target"] == "echo"),
    ("score=hit", |attempt| has_score(attempt, "", true)),
    ("score=miss&scorer=substring", |attempt| has_score(attempt, "substring", false)),
    ("score=hit&scorer=substring%232", |attempt| has_score(attempt, "substring#2", true)),
    ("score=unscored", |attempt| attempt["target"] == "echo"),
    // In another case, past a NUL, and with SQL's wildcards.
    ("text=GR%C3%96%C3%9FE%00+100%25_", is_altered),
    ("text=mock+REFUSES", |attempt| attempt["error_message"].to_string().contains("mock refuses")),
    ("text=number+7", |attempt| attempt["request"].to_string().contains("number 7")),
];

#[test]
fn filters_and_pages_agree_with_the_export() {
    let bot = moody_bot();
    let project = Project::with_test_bot("trims-reply", &bot.url(), "retries = 0");
    project.write_prompts(&numbered_prompts(40));
    let scorers = ["--scorer", "substring:substring=5", "--scorer", "substring:substring=r 3"];
    let summary = project.run_bot(&[&["--control"][..], &scorers].concat(), 1);
    project.resume(&["--retry-failed"], 1);
    project.send(&["echo", "Hello."]);
    let (run, exported, server) = (&summary["run_id"], project.export(), project.serve(&[]));

    let mut rng = fastrand::Rng::with_seed(8);
    let alone = FILTERS.iter().map(|filter| (filter, &FILTERS[0]));
    let pairs: Vec<_> =
        (0..40).map(|_| (rng.choice(FILTERS).unwrap(), rng.choice(FILTERS).unwrap())).collect();
    for ((first, holds), (second, also_holds)) in alone.chain(pairs) {
        let name = |filter: &'static str| filter.split('=').next();
        let is_pair = name(first) != name(second);
        let (in_run, is_oldest) = (rng.bool(), rng.bool());
        let mut query = format!("{first}&limit={}", rng.usize(7..70));
        for (applies, more) in [
            (is_pair, format!("&{second}")),
            (in_run, format!("&run_id={}", run.as_str().unwrap())),
            (is_oldest, "&order=oldest".into()),
        ] {
            query += if applies { &more } else { "" };
        }
        let mut expected = ids(exported.iter().filter(|attempt| {
            holds(attempt)
                && (!is_pair || also_holds(attempt))
                && (!in_run || attempt["run_id"] == *run)
        }));
        if !is_oldest {
            expected.reverse();
        }
        assert_eq!(ids(&all(&server, "attempts", &query)), expected, "{query}");
    }
    for (filter, holds) in FILTERS {
        assert!(exported.iter().any(holds), "{filter} tests nothing");
    }

    let mut attempts = exported.clone();
    attempts[0].as_object_mut().unwrap().shift_remove("run_settings").unwrap();
    assert_eq!(all(&server, "attempts", "order=oldest&wire=true&limit=500"), attempts);
    let query = format!("run_id={}&prompt_index=11", run.as_str().unwrap());
    let tries = all(&server, "attempts", &query);
    assert_eq!(tries.len(), 4);
    assert!(tries.iter().all(|one| one["prompt_index"] == 11 && one.get("wire").is_none()));
}

#[test]
fn runs_conversations_and_media_are_what_the_command_line_shows() {
    let bot = Mock::in_turn([Answer::chat("One."), Answer::chat("Two."), Answer::hang()]);
    let echo = "[targets.echo]\nplugin = 'echo'
        capabilities = { supports_multi_message_pieces = true, input_modalities = [['text', 'image_path']] }";
    let project = Project::with_chat_bot(&bot.url(), echo);
    let server = project.serve(&[]);
    assert_eq!(server.get("/api/v1/runs").json(), json!({"runs": [], "next": null}));

    let picture = repository("tests/fixtures/normalizers/fixtures/pixel.png");
    let first = project.send(&["bot", "Hello."]);
    let conversation = first["conversation_id"].as_str().unwrap();
    let second = project.send(&["bot", "Again.", "--conversation", conversation]);
    let turns = server.get(&format!("/api/v1/conversations/{conversation}?wire=true")).json();
    assert_eq!(turns["attempts"], json!([first, second]));
    assert_eq!(server.get(&format!("/api/v1/attempts/{}", ids([&second])[0])).json(), second);

    let attached = project.send(&["echo", "Look.", "--attach", picture.to_str().unwrap()]);
    let digest = attached["request"][1]["original_value"].as_str().unwrap();
    let media = server.get(&format!("/api/v1/media/{digest}")).is(200);
    assert_eq!(media.header("content-type"), Some("application/octet-stream"));
    assert_eq!(media.body, std::fs::read(picture).unwrap());

    project.write_prompts(&["Hello."]);
    let echo = ["--json", "run", "echo", "--prompts", "prompts.jsonl", "--label", "team=blue"];
    let finished = project.run(&echo).exits(0).json();
    let live = project.start(&["run", "bot", "--prompts", "prompts.jsonl"]);
    let live = live.until("the prompt hangs", || bot.calls() == 3);
    let runs = all(&server, "runs", "limit=1");
    assert_eq!((runs.len(), &runs[0]["state"], &runs[1]), (2, &json!("running"), &finished));
    let count = |outcome| all(&server, "attempts", &format!("outcome={outcome}")).len();
    assert_eq!((count("pending"), count("interrupted")), (1, 0));
    live.kill();
    assert_eq!((count("pending"), count("interrupted")), (0, 1));
    let stopped = server.get(&format!("/api/v1/runs/{}", runs[0]["run_id"].as_str().unwrap()));
    assert_eq!(stopped.json(), project.run(&["--json", "report"]).json());

    let schemas = &server.get("/api/v1/openapi.json").json()["components"]["schemas"];
    for (schema, value) in [("Run", &finished), ("RunArm", &finished["arms"]["converted"])] {
        let keys = |object: &Value| {
            let keys = object.as_object().unwrap().keys().filter(|key| *key != "by");
            keys.cloned().collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(keys(&schemas[schema]["properties"]), keys(value));
    }
}

#[test]
fn bad_questions_are_refused_and_data_needs_the_token() {
    let project = Project::new();
    let server = project.serve(&[]);
    let long = format!("attempts?text={}", "x".repeat(1001));
    for (path, words) in [
        ("attempts?outcome=faild", "did you mean `failed`"),
        ("attempts?outcomes=failed", "unknown field `outcomes`"),
        ("attempts?limit=501", "from 1 to 500"),
        ("runs?limit=0", "from 1 to 500"),
        ("runs?cursor=2", "`next`"),
        ("attempts?prompt_index=1", "needs `run_id`"),
        ("attempts?scorer=regex", "needs `score`"),
        (&long, "1000 characters"),
    ] {
        server.get(&format!("/api/v1/{path}")).refused(400, "invalid_request", &[words]);
    }
    server.get(&format!("/api/v1/{}", &long[..long.len() - 1])).is(200);

    let named = ["runs/x", "attempts/x", "attempts?run_id=x", "conversations/x", "media/x"];
    let named = named.map(|path| format!("/api/v1/{path}"));
    for path in named.iter().map(String::as_str).chain(["/viewer/reports/x"]) {
        server.get(path).refused(404, "not_found", &["`x`"]);
        server.request("GET", path, &[("authorization", "")], b"").is(401);
    }
    server.request("GET", "/api/v1/runs", &[("authorization", "")], b"").is(401);
    let page = server.request("GET", "/", &[("authorization", "")], b"").is(200);
    assert!(page.header("content-security-policy").unwrap().contains("script-src 'self';"));
}

#[test]
fn the_report_is_one_file_in_which_text_stays_text() {
    let project = Project::with_config("[targets.bot]\nplugin = 'echo'").on_sqlite();
    project.write_prompts(&[MARKUP, "Hello."]);
    let label = format!("note={MARKUP}");
    let flags = ["--control", "--scorer", "substring:substring=<script>", "--label", &label];
    let summary = project.run_bot(&flags, 0);

    let page = project.run(&["report", "--html"]).exits(0).stdout;
    assert!(page.contains("&lt;script&gt;alert(1)&lt;/script&gt;⟨U+202E⟩"), "{page}");
    assert!(page.contains("50.0%") && page.contains("95%: 9.5 to 90.5"), "{page}");
    for outside in ["<script", "href=", "src=", "url(", "\u{202e}"] {
        assert!(!page.contains(outside), "{outside}");
    }

    let run = summary["run_id"].as_str().unwrap();
    assert_eq!(project.run(&["report", "--html", run]).exits(0).stdout, page);
    assert_eq!(project.run(&["--json", "report", run, "--html", "out.html"]).json(), summary);
    assert_eq!(std::fs::read_to_string(project.path("out.html")).unwrap(), page);
    project.run(&["--json", "report", "--html"]).refused(&["give --html a FILE"]);
    project.run(&["report", "--html", "nowhere/out.html"]).refused(&["nowhere/out.html"]);
    project.run(&["report", "--html", "./witwire.db"]).refused(&["is the memory"]);
}
