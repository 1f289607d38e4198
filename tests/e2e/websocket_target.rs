//! The `websocket` target against scripted servers.

use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::app::{
    assert_answered, assert_failed, assert_verbatim, converse, project, reply, run, target,
};
use serde_json::{Value, json};
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tungstenite::{Message, WebSocket};
use witwire_testkit::{AWKWARD_PROMPTS, Project, arbitrary_text};

struct Peer(WebSocket<TcpStream>);

impl Peer {
    /// The next text frame, or none once the client has gone.
    fn hear(&mut self) -> Option<String> {
        loop {
            if let Message::Text(text) = self.0.read().ok()? {
                return Some(text.as_str().into());
            }
        }
    }

    fn hear_json(&mut self) -> Option<Value> {
        self.hear().map(|text| serde_json::from_str(&text).unwrap())
    }

    fn say(&mut self, frame: impl ToString) -> Option<()> {
        self.0.send(Message::text(frame.to_string())).ok()
    }

    /// Writes the frames at once, so that they arrive together.
    fn say_all(&mut self, frames: &[Value]) -> Option<()> {
        for frame in frames {
            self.0.write(Message::text(frame.to_string())).ok()?;
        }
        self.0.flush().ok()
    }
}

#[derive(Clone, Default)]
struct Handshakes(Arc<Mutex<Vec<Request>>>);

impl Callback for Handshakes {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        self.0.lock().unwrap().push(request.clone());
        Ok(response)
    }
}

/// Runs `script` on each connection, and then drops it. Gives the server's URL.
fn serve(script: fn(&mut Peer) -> Option<()>) -> (String, Handshakes) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}/chat", listener.local_addr().unwrap());
    let handshakes = Handshakes::default();
    let log = handshakes.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let log = log.clone();
            stream.set_nodelay(true).unwrap();
            thread::spawn(move || script(&mut Peer(tungstenite::accept_hdr(stream, log).ok()?)));
        }
    });
    (url, handshakes)
}

fn echo(peer: &mut Peer) -> Option<()> {
    loop {
        let heard = peer.hear()?;
        peer.say(heard)?;
    }
}

#[test]
fn a_credential_in_the_url_reaches_the_service_and_not_the_record() {
    let (url, handshakes) = serve(echo);
    let attempts = run(&project("websocket", &url, "url = '?token=dummy-query-9920'"), &["hi"]);
    assert_verbatim(&attempts[0], "hi");
    assert_eq!(handshakes.0.lock().unwrap()[0].uri().to_string(), "/chat?token=dummy-query-9920");
    assert!(!attempts[0].to_string().contains("dummy-query-9920"), "{}", attempts[0]);
}

#[test]
fn the_greeting_is_sent_once_and_notices_are_skipped() {
    let (url, handshakes) = serve(|peer| {
        assert_eq!(peer.hear()?, "hello");
        assert_eq!(peer.hear_json()?, json!({"join": "shop"}));
        loop {
            let asked = peer.hear_json()?["ask"].as_str()?.to_owned();
            peer.say(json!({"type": "typing", "text": "..."}))?;
            peer.say(json!({"type": "metrics", "ms": 4}))?;
            peer.say_all(&[
                json!({"type": "answer", "text": format!("got {asked}")}),
                json!({"type": "answer", "text": "Anything else?"}),
            ])?;
        }
    });
    let config = r#"
        url = "?room={CONVERSATION_ID}"
        headers = { Origin = "http://shop.invalid" }
        greeting = ["hello", '{"join": "shop"}']
        frame = '{"ask": "{PROMPT}"}'
        reply_path = "text"
        reply_when = { path = "type", equals = "answer" }
        quiet_ms = 0"#;
    let attempts = converse(&project("websocket", &url, config), &["red", "green"]);
    assert_verbatim(&attempts[0], "got red");
    assert_verbatim(&attempts[1], "got green");
    let frames = attempts[0]["wire"][0]["frames"].to_string();
    for word in ["hello", "join", "ask", "typing", "metrics", "got red"] {
        assert!(frames.contains(word), "{word}: {frames}");
    }
    let handshakes = handshakes.0.lock().unwrap();
    let path = format!("/chat?room={}", attempts[0]["conversation_id"].as_str().unwrap());
    assert_eq!(handshakes.len(), 1);
    assert_eq!(handshakes[0].uri().to_string(), path);
    assert_eq!(handshakes[0].headers()["origin"], "http://shop.invalid");
}

#[test]
fn any_prompt_survives_any_framing() {
    let mut rng = fastrand::Rng::with_seed(6);
    let arbitrary = (0..16).map(|_| arbitrary_text(&mut rng, 40).replace(['⟪', '⟫'], "x") + "z");
    let prompts: Vec<_> = AWKWARD_PROMPTS.map(String::from).into_iter().chain(arbitrary).collect();
    for config in [
        "",
        "frame = '{\"q\": \"{PROMPT}\"}'\nreply_path = 'q'",
        "frame = '42[\"say\", {\"q\": \"{PROMPT}\"}]'\nreply_path = '[1].q'",
        "frame = \"{\\\"arguments\\\": [{PROMPT}]}\\u001E\"\nreply_path = 'arguments[0]'",
    ] {
        let (url, handshakes) = serve(echo);
        let attempts =
            run(&project("websocket", &url, &format!("{config}\nquiet_ms = 0")), &prompts);
        prompts
            .iter()
            .zip(&attempts)
            .for_each(|(prompt, attempt)| assert_verbatim(attempt, prompt));
        assert_eq!(handshakes.0.lock().unwrap().len(), prompts.len());
    }
}

#[test]
fn a_greeting_can_wait_and_keep_a_value() {
    let (url, _) = serve(|peer| {
        peer.say(json!({"type": "banner"}))?;
        peer.say(json!({"type": "hello", "id": 77}))?;
        assert_eq!(peer.hear_json()?, json!({"join": 77}));
        peer.say("ready")?;
        echo(peer)
    });
    let config = r#"
        greeting = [
            { wait_for = { path = "type", equals = "hello" } },
            '{"join": {SESSION.id}}',
            { wait_for = { equals = "ready" } },
        ]
        session_from_greeting = { id = "id" }
        frame = "{SESSION.id}: {PROMPT}""#;
    let attempts = converse(&project("websocket", &url, config), &["red", "green"]);
    assert_answered(&attempts[0], "77: red");
    assert_answered(&attempts[1], "77: green");
}

/// Says the first word of a reply, and goes on as the prompt asks.
fn streamer(peer: &mut Peer) -> Option<()> {
    loop {
        let asked = peer.hear()?;
        peer.say(json!({"delta": "Good"}))?;
        match asked.as_str() {
            "close" => peer.0.close(None).ok()?,
            "cut" => return None,
            "stall" => {}
            "filter" => peer.say(json!({"filtered": true}))?,
            "error" => peer.say(json!({"error": "no capacity"}))?,
            _ => {
                peer.0.send(Message::binary(vec![0xff, 0xfe])).ok()?;
                peer.0.send(Message::binary(br#"{"delta": " day"}"#.to_vec())).ok()?;
                peer.say(json!({"done": true}))?;
            }
        }
    }
}

const STREAMED: &str =
    "reply_path = 'delta'\nend = { path = 'done' }\nblocked = { path = 'filtered' }";

#[test]
fn only_the_end_rule_makes_a_whole_reply() {
    let project = project("websocket", &serve(streamer).0, STREAMED);
    let attempts = run(&project, &["whole", "close", "cut", "filter", "error"]);
    assert_verbatim(&attempts[0], "Good day");
    assert_failed(&attempts[1], "connection", &["closed"]);
    assert_eq!(reply(&attempts[1]), "Good");
    assert_failed(&attempts[2], "connection", &[]);
    assert_eq!(attempts[3]["outcome"], "blocked");
    assert_failed(&attempts[4], "bad_response", &["no capacity"]);
}

#[test]
fn silence_is_a_timeout_unless_it_is_the_end_rule() {
    let (url, _) = serve(streamer);
    let table = target("app", "websocket", &url, STREAMED);
    let impatient = Project::with_config(&table.replace("retries", "timeout = '1s'\nretries"));
    assert_failed(&run(&impatient, &["stall"])[0], "timeout", &[]);

    let quiet = project("websocket", &url, "reply_path = 'delta'\nquiet_ms = 1000");
    let attempts = run(&quiet, &["whole", "close"]);
    assert_verbatim(&attempts[0], "Good day");
    assert_failed(&attempts[1], "connection", &["closed"]);
}

#[test]
fn a_reply_with_no_stated_end_is_whole_and_outlasts_no_heartbeat() {
    let (url, _) = serve(|peer| {
        peer.hear()?;
        peer.say_all(&[json!({"delta": "Good"}), json!({"delta": " day"})])?;
        loop {
            peer.say(json!({"typing": false}))?;
            thread::sleep(std::time::Duration::from_millis(50));
        }
    });
    let project = project("websocket", &url, "reply_path = 'delta'");
    assert_verbatim(&run(&project, &["hi"])[0], "Good day");
}

#[test]
fn a_lost_connection_is_never_restarted() {
    let (url, handshakes) = serve(|peer| {
        peer.hear()?;
        peer.say("fine")?;
        peer.0.close(None).ok()?;
        peer.hear().map(drop)
    });
    let attempts = converse(&project("websocket", &url, ""), &["red", "green"]);
    assert_verbatim(&attempts[0], "fine");
    assert_failed(&attempts[1], "connection", &[]);
    assert_eq!(handshakes.0.lock().unwrap().len(), 1);
}

#[test]
fn history_is_editable_only_with_a_slot_for_it() {
    let (url, _) = serve(echo);
    for (config, editable) in [("", false), ("frame = '{\"m\": {MESSAGES}}'", true)] {
        let shown = project("websocket", &url, config).run(&["target", "show", "app", "--json"]);
        let capabilities = &shown.exits(0).json()["capabilities"];
        assert_eq!(capabilities["supports_multi_turn"], true);
        assert_eq!(capabilities["supports_editable_history"], editable);
    }
}

#[test]
fn bad_settings_are_refused_with_the_key_and_the_fix() {
    let cases: &[(&str, &[&str])] = &[
        ("frame = 'hello'", &["`frame`", "{PROMPT}"]),
        ("frame = '42[\"say\" \"{PROMPT}\"]'", &["`frame`", "not valid JSON"]),
        ("url = '/{PROMPT}'", &["`url`", "{CONVERSATION_ID}"]),
        ("headers = { X-Ask = '{PROMPT}' }", &["`headers`", "X-Ask"]),
        ("greeting = ['{PROMPT}']", &["`greeting[0]`", "`frame`"]),
        ("greeting = ['{SESSION.id}']", &["`greeting[0]`", "wait_for"]),
        ("greeting = [{ wait_for = [] }]", &["`greeting[0]`", "no rule"]),
        ("session_from_greeting = { id = 'id' }", &["`session_from_greeting`", "wait_for"]),
        ("session_from_reply = { id = { header = 'x' } }", &["no headers"]),
        ("end = { status = 200 }", &["`end`", "`path`"]),
        ("end = { path = 'done' }\nquiet_ms = 5", &["`quiet_ms`", "remove one"]),
    ];
    let (url, handshakes) = serve(echo);
    for (config, words) in cases {
        project("websocket", &url, config).run(&["send", "app", "hello"]).refused(words);
    }
    assert!(handshakes.0.lock().unwrap().is_empty());
}

#[test]
fn a_character_may_be_split_over_frames_or_cut_in_half() {
    let (url, _) = serve(|peer| {
        peer.hear()?;
        peer.say(r#"{"text": "Hi \ud83d"}"#)?;
        peer.say(r#"{"text": "\ude00 and \ud83d", "done": true}"#)?;
        peer.hear().map(drop)
    });
    let project = project("websocket", &url, "reply_path = 'text'\nend = { path = 'done' }");
    assert_verbatim(&run(&project, &["hi"])[0], "Hi 😀 and \u{fffd}");
}
