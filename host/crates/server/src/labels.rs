//! The routes by which people label replies. None of them gives a scorer's verdict.

use std::collections::HashMap;

use axum::Json;
use axum::extract::State;
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_host::Fault;
use witwire_host::record::Depth;
use witwire_host::results::{Label, MOST_SAMPLED, give_labels};
use witwire_host::run::Settings;

use super::error::{ApiError, ApiResult};
use super::extract::{Path, Query, Work};
use super::record::{find_run, missing};
use super::{Routes, Shared};

/// What a person needs of an attempt to judge its reply.
const SHOWN: [&str; 9] = [
    "id",
    "turn",
    "outcome",
    "error_message",
    "prepended",
    "request",
    "response",
    "labels",
    "objective",
];

/// They all stand behind the token, which a page of another site cannot send.
pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/api/v1/runs/{id}/sample", get(sample))
        .route("/api/v1/attempts/{id}/labels", post(give))
        .route("/viewer/replies/{id}", get(reply))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SampleQuery {
    scorer: Option<String>,
    size: Option<usize>,
    seed: Option<u64>,
    by: Option<String>,
}

async fn sample(
    State(server): Shared,
    Path(id): Path<String>,
    Query(query): Query<SampleQuery>,
) -> ApiResult<Json<Value>> {
    let (record, size, seed) = (&server.record, query.size.unwrap_or(100), query.seed.unwrap_or(1));
    if !(1..=MOST_SAMPLED).contains(&size) {
        return Err(ApiError::bad_request(format!("`size` must be from 1 to {MOST_SAMPLED}")));
    }
    let run = find_run(record, &id)?;
    let settings = Settings::of(&run)?;
    let scorer = settings.score_named(query.scorer.as_deref()).map_err(ApiError::invalid)?;
    let by = query.by.as_deref().map(str::trim);
    let own = record
        .labels(&run.id)?
        .into_iter()
        .filter(|(_, it)| it.scorer == scorer && Some(&*it.by) == by);
    let own: HashMap<_, _> = own.map(|(id, label)| (id, label.hit)).collect();
    let replies = record
        .sample(&run.id, size, seed)?
        .into_iter()
        .map(|id| json!({"hit": own.get(&id), "attempt_id": id}));
    let sought = settings.sought(&scorer, record)?.map(|sought| sought.to_string());
    Ok(Json(
        json!({"scorer": scorer, "sought": sought, "seed": seed, "replies": replies.collect::<Vec<_>>()}),
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    scorer: Option<String>,
    /// It must be there, so that forgetting it takes no label back.
    #[serde(deserialize_with = "Option::deserialize")]
    hit: Option<bool>,
    by: String,
}

async fn give(
    State(server): Shared,
    Path(attempt_id): Path<String>,
    Work(given, _slot): Work<Given>,
) -> ApiResult<Json<Value>> {
    let Given { scorer, hit, by } = given;
    let label = Label {
        place: "the label".into(),
        attempt_id: attempt_id.clone(),
        scorer,
        hit,
        by,
        at: None,
    };
    match give_labels(&server.record, &[label]).await {
        Err(error) if error.fault == Fault::Input => Err(ApiError::invalid(error.into())),
        stored => Ok(stored.map(|_| Json(json!({"attempt_id": attempt_id, "hit": hit})))?),
    }
}

/// The viewer's own: the turns up to a reply.
async fn reply(State(server): Shared, Path(id): Path<String>) -> ApiResult<Json<Value>> {
    let found = server.record.attempts_with_ids(std::slice::from_ref(&id), Depth::Pieces)?.pop();
    let attempt = found.ok_or_else(|| missing("attempt", &id))?;
    let turns = server.record.conversation(&attempt.conversation_id, Depth::Pieces)?;
    let turns = turns.iter().filter(|it| it.turn <= attempt.turn).map(|turn| {
        let mut whole = json!(turn);
        Value::from_iter(SHOWN.map(|key| (key, whole[key].take())))
    });
    Ok(Json(json!({"turns": turns.collect::<Vec<_>>()})))
}
