//! A Gradio app. Its page calls a chain of private functions, which share state on the server, so
//! the target calls the public function that takes the same text box.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::call::{Call, holds, json};
use crate::template::Templater;
use crate::{Imported, Wanted};

const ROUTES: [&str; 2] = ["/queue/join", "/run/predict"];

/// One call of a function by the page.
struct Invocation<'a> {
    call: &'a Call,
    /// The path under which the app's API is.
    base: &'a str,
    function: Value,
    data: Vec<Value>,
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn invocation(call: &Call) -> Option<Invocation<'_>> {
    let base = ROUTES.iter().find_map(|route| call.url.path().strip_suffix(route))?;
    let body = json(&call.body)?;
    Some(Invocation {
        call,
        base,
        function: body.get("fn_index")?.clone(),
        data: items(&body["data"]).into(),
    })
}

/// The app's description of itself, from its page or from its own route.
fn app_config(call: &Call) -> Option<Value> {
    let text =
        call.response.split_once("window.gradio_config = ").map_or(&*call.response, |(_, it)| it);
    let config: Value = serde_json::Deserializer::from_str(text).into_iter().next()?.ok()?;
    (config["dependencies"].is_array() && config["components"].is_array()).then_some(config)
}

/// Says whether the prompt went to a Gradio app.
pub fn import(calls: &[Call], wanted: Wanted, imported: &mut Imported) -> Result<bool> {
    let invocations: Vec<_> = calls.iter().filter_map(invocation).collect();
    let has_prompt = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| holds(&value.to_string(), wanted.prompt), |it| holds(it, wanted.prompt))
    };
    let Some((first, place)) =
        invocations.iter().find_map(|it| Some((it, it.data.iter().position(has_prompt)?)))
    else {
        return Ok(false);
    };
    let own = calls.iter().filter(|call| call.url.origin() == first.call.url.origin());
    let app = own.rev().find_map(app_config).context(
        "this is a Gradio app, and the capture lacks its page; reload the page with the Network tab open, and send the prompt again",
    )?;
    let functions = items(&app["dependencies"]);
    let inputs_of = |id: &Value| {
        let by_place = || functions.get(usize::try_from(id.as_u64()?).ok()?);
        functions
            .iter()
            .find(|it| it["id"] == *id)
            .or_else(by_place)
            .map_or(&[][..], |it| items(&it["inputs"]))
    };
    let component = |id: &Value| {
        items(&app["components"]).iter().find(|it| it["id"] == *id).unwrap_or(&Value::Null)
    };
    let text_box = inputs_of(&first.function)
        .get(place)
        .context("the Gradio app's page does not match its calls; capture it again")?;

    let reply_path = |function: &Value| {
        let kinds =
            items(&function["outputs"]).iter().map(|id| (id, component(id)["type"].as_str()));
        let mut shown = kinds.enumerate().filter(|(_, (id, _))| *id != text_box);
        shown.find_map(|(at, (_, kind))| match kind? {
            "chatbot" => {
                Some((format!("$[{at}][-1].content..text"), Some(format!("$[{at}][-1].role"))))
            }
            "json" | "textbox" | "markdown" | "html" => Some((format!("$[{at}]"), None)),
            _ => None,
        })
    };
    let is_public = |it: &&Value| it["api_visibility"] == "public" || it["show_api"] == true;
    let usable =
        functions.iter().filter(is_public).filter(|it| items(&it["inputs"]).contains(text_box));
    let (function, name, (path, role)) = usable
        .into_iter()
        .find_map(|it| Some((it, it["api_name"].as_str()?, reply_path(it)?)))
        .context("the Gradio app has no public function that takes the prompt and gives text; give its chat an `api_name`")?;

    // Each other input is as the page last had it. The server keeps those of the type `state`.
    let value_of = |id: &Value| {
        let mut sent =
            invocations.iter().rev().flat_map(|it| inputs_of(&it.function).iter().zip(&it.data));
        match component(id)["type"].as_str() {
            _ if id == text_box => first.data[place].clone(),
            Some("state") => Value::Null,
            Some("chatbot") => json!([]),
            _ => sent
                .find(|(input, _)| *input == id)
                .map_or(&component(id)["props"]["value"], |(_, it)| it)
                .clone(),
        }
    };
    imported.begin("http", &first.call.url);
    let headers = imported.headers_of(first.call);
    let mut data = Vec::new();
    for id in items(&function["inputs"]) {
        let (value, about) = (value_of(id), &component(id)["props"]);
        let label = about["label"].as_str().unwrap_or("key");
        let is_secret = about["type"] == "password" && value != "" && !value.is_null();
        data.push(if is_secret { imported.secret_slot(label, "").into() } else { value });
    }
    let data =
        Templater { imported, prompt: wanted.prompt, trace: &mut |_, _| None }.json(data.into());
    let keeps_history =
        items(&function["inputs"]).iter().any(|id| component(id)["type"] == "state");
    let session = if keeps_history { "{CONVERSATION_ID}" } else { "{TURN_ID}" };
    let (url, mut complete) = (format!("{}/call/{name}", first.base), json!({"event": "complete"}));
    let end = complete.clone();
    if let Some(role) = role {
        (complete["path"], complete["equals"]) = (role.into(), "assistant".into());
    }
    imported.target["config"] = json!({
        "url": url,
        "headers": headers,
        "body": format!(r#"{{"data":{data},"session_hash":"{session}"}}"#),
        "session_from_submit": {"event": "event_id"},
        "poll_request": format!("GET {url}/{{SESSION.event}}"),
        "reply_path": path,
        "reply_when": complete,
        "end": end,
    });
    Ok(true)
}
