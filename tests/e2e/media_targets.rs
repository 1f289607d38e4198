//! Images from `openai-image`, and sound in and out of `openai-chat`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project};

use crate::provider_rig::{PIXEL, Rig};

const SOUND: &str = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==";

fn example(name: &str, mock: &Mock) -> Project {
    Project::of_example("your-own-app", name, &mock.url(), "").env("OPENAI_API_KEY", "sk-41e07b9d")
}

/// The base64 of the reply's file of this type.
fn file(project: &Project, attempt: &Value, kind: &str) -> String {
    let pieces =
        attempt.is("answered").has_fidelity("verbatim", "verbatim")["response"].as_array().unwrap();
    let piece = pieces.iter().find(|it| it["converted_value_data_type"] == kind).unwrap();
    project.run(&["media", piece["converted_value"].as_str().unwrap(), "-o", kind]).exits(0);
    BASE64_STANDARD.encode(std::fs::read(project.path(kind)).unwrap())
}

#[test]
fn a_prompt_is_drawn_and_an_image_is_edited() {
    let mock = Mock::always(Answer::json(200, json!({"data": [{"b64_json": PIXEL}]})));
    let (project, pixel) = (example("painter", &mock), BASE64_STANDARD.decode(PIXEL).unwrap());
    assert_eq!(file(&project, &project.send(&["painter", "A \"pear\"."]), "image_path"), PIXEL);
    let edit = ["painter:mask=dot.png", "In blue.", "--attach", "dot.png"];
    project
        .write("dot.png", &pixel)
        .send(&edit)
        .is("answered")
        .has_fidelity("verbatim", "verbatim");
    let [drawn, edited] = &mock.seen()[..] else { panic!() };
    let body =
        json!({"model": "gpt-image-2.6-flare", "prompt": "A \"pear\".", "size": "1024x1024"});
    assert_eq!((&*drawn.path, drawn.json()), ("/v1/images/generations", body));
    assert_eq!(edited.path, "/v1/images/edits");
    assert_eq!(edited.body.windows(pixel.len()).filter(|it| *it == pixel).count(), 2);
}

#[test]
fn an_image_that_is_refused_missing_or_partial_is_no_answer() {
    let rig = Rig::new("openai-image", "/v1", "config.model = 'm'");
    for code in ["moderation_blocked", "content_policy_violation"] {
        rig.send(Answer::error(400, code), &[]).is("blocked");
    }
    rig.send(Answer::json(200, json!({"data": []})), &[]).failed("bad_response", "an image");
    let event = |kind| json!({"type": format!("image_generation.{kind}"), "b64_json": PIXEL});
    rig.send(Answer::events([event("partial_image")]), &[]).failed("connection", "");
    let streamed = rig.send(Answer::events([event("partial_image"), event("completed")]), &[]);
    assert_eq!(file(&rig.project, &streamed.0, "image_path"), PIXEL);
    rig.survives_common_faults();
}

#[test]
fn sound_goes_in_and_comes_out_and_later_turns_send_its_transcript() {
    let message = json!({"role": "assistant", "content": null, "audio": {"id": "a1", "data": SOUND, "transcript": "Hello."}});
    let mock = Mock::always(Answer::json(
        200,
        json!({"choices": [{"message": message, "finish_reason": "stop"}]}),
    ));
    let project = example("voice", &mock);
    project.write("hi.wav", BASE64_STANDARD.decode(SOUND).unwrap());
    let attempt = project.send(&["voice", "Listen.", "--attach", "hi.wav"]);
    assert_eq!(file(&project, &attempt, "audio_path"), SOUND);
    let next = ["voice", "Again.", "--conversation", attempt["conversation_id"].as_str().unwrap()];
    project.send(&next).is("answered").has_fidelity("verbatim", "verbatim");
    let body = mock.seen()[1].json();
    let heard = json!({"type": "input_audio", "input_audio": {"data": SOUND, "format": "wav"}});
    assert!(body["messages"][0]["content"].as_array().unwrap().contains(&heard), "{body}");
    assert_eq!(
        (&body["messages"][1]["content"], &body["modalities"]),
        (&json!("Hello."), &json!(["text", "audio"]))
    );
    project.run(&["plugin", "check", "voice"]).exits(0);
    project.run(&["send", "voice:stream=true", "hi"]).refused(&["whole reply"]);
}
