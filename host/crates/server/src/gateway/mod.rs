//! OpenAI's Chat Completions, answered by the same send as the command line's.

mod live;
mod messages;
mod parameters;
mod reply;
mod transcript;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use live::Live;
use parameters::Parameters;
use serde_json::{Value, json};
use witwire_host::capabilities::Feature;
use witwire_host::{Attempt, DataType, Metadata, Turn, seed_or_random};

use super::conversations::Kept;
use super::error::{ApiError, ApiResult};
use super::extract::{Path, Work};
use super::library::{Library, Model};
use super::turn::{Asked, Opened};
use super::{Routes, Server};

const CONVERSATION: &str = "x-witwire-conversation";

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model))
        .route("/v1/chat/completions", post(complete))
}

fn listing(model: &Model) -> Value {
    json!({"id": model.name, "object": "model", "created": 0, "owned_by": "witwire"})
}

async fn models(State(server): State<Arc<Server>>) -> Json<Value> {
    let models = server.library().models().await;
    Json(json!({"object": "list", "data": models.iter().map(|it| listing(it)).collect::<Value>()}))
}

async fn model(
    State(server): State<Arc<Server>>,
    Path(name): Path<String>,
) -> ApiResult<Json<Value>> {
    Ok(Json(listing(&*server.library().model(&name).await?)))
}

async fn complete(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    Work(body, slot): Work<Metadata>,
) -> ApiResult<Response> {
    let Parameters { model, user, mut history, message, labels, seed, delivery, rest, mut fields } =
        Parameters::read(body).map_err(ApiError::invalid)?;
    let library = server.library();
    let model = library.model(&model).await?;
    let (settings, mut warnings) = parameters::settings(rest, &model).map_err(ApiError::invalid)?;
    let plan_in = async |library: Arc<Library>| {
        let model = library.model(&model.name).await?;
        // A plugin may refuse to stream under its other settings.
        if let Some(settings) = parameters::streamed(&settings, delivery, &model)
            && let Ok(target) = library.variant(&model, settings).await
        {
            return Ok(Arc::new(model.plan.with_target(target)));
        }
        Ok(Arc::new(model.plan.with_target(library.variant(&model, settings.clone()).await?)))
    };
    let plan = plan_in(library.clone()).await?;

    let start = transcript::start(&model, user.as_deref());
    let before = history.iter().fold(start, transcript::extend);
    let has_turns = history.iter().any(|message| !message.role.is_instruction());
    let name = headers.get(CONVERSATION).filter(|name| !name.is_empty());
    let mut opened = match name {
        Some(name) => {
            server.open(&transcript::conversation_id(name.as_bytes(), &model.name), &plan)?
        }
        None => match has_turns.then(|| server.conversations.by_transcript(before)).flatten() {
            Some((lease, kept)) => Opened { lease, kept, is_new: false },
            None => server.start(&plan)?,
        },
    };
    let plan = opened.kept.own_version(library, plan, plan_in).await;
    if !opened.is_new {
        // The stored turns take the place of the written ones.
        if name.is_some() && !history.is_empty() {
            warnings.push(
                "not applied, as a named conversation has its own turns: all messages but the last"
                    .into(),
            );
        }
        for piece in history.drain(..).flat_map(|message| message.pieces) {
            if piece.data_type == DataType::Reasoning && !plan.target.capabilities.takes_reasoning()
            {
                fields.pass("messages[].reasoning_content", piece.value.text());
            }
        }
    }
    // Continued, a single-turn target would be sent the written turns and none of those after them.
    let repeats = opened.is_new && has_turns && !plan.target.capabilities.has(Feature::MultiTurn);
    let asked = (name.is_none() && !repeats).then(|| transcript::extend(before, &message));

    let turn =
        Turn { prepended: history, labels, warnings, seed: seed_or_random(seed), ..message.into() };
    let live = Live::new(&model.name, delivery);
    let turn =
        Asked { fields, listener: live.clone().listener(), ..Asked::new(&model, plan, turn) };
    let ending = live.clone();
    let conclude = move |attempt: &Attempt, kept: &mut Kept| {
        let mut said = reply::Said::in_attempt(attempt);
        let response = ending.conclude(attempt, &mut said);
        // After a failure the client may send the same request again.
        if attempt.outcome.is_result() {
            kept.transcript = asked.map(|asked| transcript::extend(asked, &said.message()));
        }
        response
    };
    live.respond(server.send(slot, opened, turn, conclude)).await
}
