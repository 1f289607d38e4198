//! The OpenAPI document: `api.json`, with the paths and schemas of `record.json` added.

use anyhow::Context;
use axum::Json;
use serde_json::Value;

use super::error::ApiResult;

pub async fn document() -> ApiResult<Json<Value>> {
    let parse = |text| serde_json::from_str::<Value>(text).context("the OpenAPI document");
    let (mut document, mut record) =
        (parse(include_str!("api.json"))?, parse(include_str!("record.json"))?);
    for part in ["/paths", "/components/schemas"] {
        if let (Some(Value::Object(all)), Some(Value::Object(more))) =
            (document.pointer_mut(part), record.pointer_mut(part))
        {
            all.append(more);
        }
    }
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    Ok(Json(document))
}
