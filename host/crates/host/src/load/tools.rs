//! Readies a target for the tools whose calls the host answers.

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use witwire_contract::Wire;
use witwire_core::capabilities::{Capabilities, Feature};
use witwire_core::config::TargetConfig;
use witwire_core::{DataType, Metadata};

use super::Draft;

const EXTRA: &str = "extra_body_parameters";

/// The fields that offer the tools to the model, unless the plugin's own settings do that.
pub fn offer(config: &TargetConfig, draft: &Draft, wire: Option<&Wire>) -> Result<Option<Value>> {
    if config.tools.is_empty() {
        return Ok(None);
    }
    let settings = Value::Object(draft.settings.clone());
    let own = ["/tools", "/extra_body_parameters/tools", "/extra_body_parameters/toolConfig/tools"];
    let is_offered = own.iter().any(|place| settings.pointer(place).is_some());
    let takes_fields = draft.schema().properties().any(|(key, _)| key == EXTRA);
    let fields =
        wire.filter(|_| takes_fields && !is_offered).and_then(|it| it.offer(&config.tools));
    let mut tools = config.tools.iter();
    match tools.find(|(_, tool)| tool.description.is_some() || tool.parameters.is_some()) {
        Some((name, _)) if is_offered => bail!(
            "`config` offers tools already, so the `description` and `parameters` of `tools.{name}` would not be sent; keep one of the two"
        ),
        Some((name, _)) if fields.is_none() => bail!(
            "the host cannot offer tools through this plugin; offer them in its `config`, and leave `tools.{name}` only its `result`"
        ),
        _ => Ok(fields),
    }
}

pub fn add_fields(settings: &mut Metadata, fields: &Value) {
    merge(settings.entry(EXTRA).or_insert(Value::Null), fields);
}

fn merge(into: &mut Value, added: &Value) {
    match (into, added) {
        (Value::Object(into), Value::Object(added)) => {
            added.iter().for_each(|(key, it)| merge(into.entry(key).or_insert(Value::Null), it));
        }
        (into, added) => *into = added.clone(),
    }
}

/// To give a target tools is to say that its model takes their calls and results.
pub fn allow(capabilities: &mut Capabilities, ceiling: Option<&Capabilities>) -> Result<()> {
    let most = ceiling.unwrap_or(capabilities).input_modalities.clone();
    let is_of_tools = |kind: &DataType| kind.is_tool_use() || *kind == DataType::Text;
    capabilities.input_modalities.extend(most.into_iter().filter(|it| it.iter().all(is_of_tools)));
    let mut inputs = capabilities.input_modalities.iter();
    ensure!(
        inputs.any(|types| types.contains(&DataType::FunctionCallOutput))
            && capabilities.has(Feature::EditableHistory),
        "it cannot be sent a tool's result, so it has no use for `tools`; remove them"
    );
    Ok(())
}
