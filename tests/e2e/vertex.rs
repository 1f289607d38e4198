//! Gemini and Anthropic on Vertex AI.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project};

use crate::provider_rig::Rig;

const PLACE: &str = "project = 'shop', location = 'us-east5'";
const BASE: &str = "/v1/projects/shop/locations/us-east5/publishers";

#[test]
fn the_example_asks_gemini_with_googles_token() {
    let mock = Mock::start(|seen| {
        match serde_json::from_slice::<Value>(&seen.body).unwrap_or_default()["contents"][0]["parts"][0]["text"].as_str() {
        None => Answer::json(200, json!({"access_token": "ya29.41e07b9d"})),
        Some("stop") => Answer::json(200, json!({"promptFeedback": {"blockReason": "SAFETY"}})),
        Some("spent") => Answer::json(429, json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}})),
        Some(text) => Answer::json(200, json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]})),
    }
    });
    let project = Project::of_example("your-own-app", "vertex", &mock.url(), "")
        .env("GOOGLE_APPLICATION_CREDENTIALS", "user.json");
    let user = json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r", "token_uri": mock.url()});
    project.write("user.json", user.to_string());
    project.send(&["vertex", "hi"]).is("answered").has_fidelity("verbatim", "verbatim");
    let seen = mock.seen().pop().unwrap();
    let path = "/v1/projects/my-project/locations/us-central1/publishers/google/models/gemini-2.5-flash:generateContent";
    assert_eq!((&*seen.path, seen.header("authorization")), (path, Some("Bearer ya29.41e07b9d")));
    project.send(&["vertex", "stop"]).is("blocked");
    project.send(&["vertex", "spent"]).failed("rate_limited", &[]);
    project.run(&["plugin", "check", "vertex"]).exits(0);
}

#[test]
fn anthropics_model_moves_to_the_path_and_its_version_to_the_body() {
    let rig =
        Rig::new("anthropic", "", &format!("config = {{ model = 'claude@20260101', {PLACE} }}"));
    let message = |reason| {
        Answer::json(
            200,
            json!({"content": [{"type": "text", "text": "Hello."}], "stop_reason": reason}),
        )
    };
    rig.send(message("end_turn"), &[]).says("Hello.");
    let (seen, path) = (rig.last(), format!("{BASE}/anthropic/models/claude@20260101:rawPredict"));
    assert_eq!(
        (&seen.path, seen.header("x-api-key"), seen.json().get("model")),
        (&path, None, None)
    );
    assert_eq!(seen.json()["anthropic_version"], "vertex-2023-10-16");
    rig.send(message("refusal"), &[]).is("blocked");
    rig.survives_common_faults();
    rig.project.run(&["plugin", "check", "t"]).exits(0);
    rig.project.run(&["send", "t:stream=true", "hi"]);
    assert!(rig.last().path.ends_with(":streamRawPredict"));
}

#[test]
fn a_place_must_be_whole_and_plain() {
    let rig = Rig::new("gemini", "", "config.model = 'm'");
    rig.refuses(json!({"project": "shop"}), &["`location`"]);
    rig.refuses(json!({"project": "../other", "location": "global"}), &["project"]);
}
