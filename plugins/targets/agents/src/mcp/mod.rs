//! One tool of an MCP server, over Streamable HTTP.

mod server;

use std::collections::BTreeMap;

use chat_api::{items, malformed};
use witwire_sdk::prelude::*;

use self::server::Server;
use crate::rpc;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"tool": "ask"}]))]
pub struct Mcp {
    /// The tool that gets the prompt.
    tool: String,
    /// The tool's argument for the prompt.
    #[serde(default = "usual_argument")]
    argument: String,
    /// Its other arguments, which are the same in each call.
    #[serde(default)]
    #[schemars(extend("format" = "http-body"))]
    arguments: Metadata,
    /// An argument that gets the conversation's id, for a tool that follows conversations by one.
    conversation_argument: Option<String>,
    /// Arguments that the tool hands out, each with its dotted path in `structuredContent`, as
    /// `{ thread = "thread_id" }`. They go back in the conversation's next call.
    #[serde(default)]
    handles: BTreeMap<String, String>,
    /// The version of the protocol, such as "2025-06-18". By default the server is asked.
    version: Option<String>,
}

fn usual_argument() -> String {
    "prompt".into()
}

impl Target for Mcp {
    const NAME: &str = "mcp";
    const SUMMARY: &str = "One tool of an MCP server, over Streamable HTTP.";

    fn configure(&self) -> Result<TargetProfile> {
        let mut names = Vec::from_iter(self.arguments.keys().chain(self.handles.keys()));
        names.extend(self.conversation_argument.iter().chain([&self.argument]));
        names.sort();
        if let Some([name, _]) = names.array_windows().find(|[first, second]| first == second) {
            return Err(Failure::config(format!("the argument `{name}` is set twice; keep one")));
        }
        let follows = self.conversation_argument.is_some() || !self.handles.is_empty();
        let mut capabilities = Capabilities::text().with(follows.then_some(Feature::MultiTurn));
        capabilities.outputs = rpc::outputs();

        let content = json!([
            {"at": "$.result.content"},
            {"at": "$.result.content[*]", "text": ["$.text", "$.resource.text"]},
            {"unless": {"path": "$.result.content"}, "at": "$.result.structuredContent", "json": "$"},
        ]);
        let unfinished = json!({"path": "$.result.resultType", "none_of": "complete"});
        let call = server::call("tools/call")
            .fixed("$.params.name", self.tool.as_str())
            .prompt(&format!("$.params.arguments[{}]", json!(self.argument)))
            .with("response", content)
            .with("end", json!({"path": "$.result"}))
            .with("failed", json!([{"path": "$.result.isError"}, unfinished]));
        Ok(TargetProfile::new(capabilities).with_wire(Wire::calls(server::calls().chain([call]))))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let (url, mut arguments) = (request.endpoint()?, self.arguments.clone());
        let mut server = Server::of_conversation(url, self)?;
        arguments.insert(self.argument.clone(), request.prompt()?.into());
        let id = self
            .conversation_argument
            .iter()
            .map(|name| (name.clone(), json!(request.conversation_id)));
        arguments.extend(id);
        for name in self.handles.keys() {
            match session::get(&format!("handle.{name}")) {
                Some(kept) => {
                    _ = arguments.insert(name.clone(), http::parse_json(kept.as_bytes())?)
                }
                None if request.delivered > 0 => {
                    let problem = format!(
                        "the tool gave no value for `handles.{name}`, so this turn would start over"
                    );
                    return Err(Failure::bad_response(problem));
                }
                None => {}
            }
        }
        let result = server.call_tool(&self.tool, arguments)?;
        for (name, path) in &self.handles {
            let pointer = format!("/structuredContent/{}", path.replace('.', "/"));
            if let Some(value) = result.pointer(&pointer).filter(|value| !value.is_null()) {
                session::set(&format!("handle.{name}"), &value.to_string())?;
            }
        }
        reply(&result)
    }

    fn close(&self, request: &Request) -> Result<()> {
        server::close(request.endpoint()?)
    }
}

fn reply(result: &Value) -> Result<Reply> {
    if let Some(kind) = result["resultType"].as_str().filter(|kind| *kind != "complete") {
        let problem = format!("the tool gave no answer, but the result type `{kind}`");
        return Err(Failure::new(FailureKind::Unsupported, problem));
    }
    let (mut texts, mut others) = (Vec::new(), Vec::new());
    for block in items(&result["content"]) {
        let holder = block.get("resource").unwrap_or(block);
        texts.extend(holder["text"].as_str().filter(|text| !text.is_empty()).map(str::to_owned));
        others
            .extend(rpc::file(holder.get("blob").unwrap_or(&block["data"]), &holder["mimeType"])?);
        others.extend(rpc::link(&block["uri"]));
    }
    if result["isError"] == true {
        let said: String = texts.join("\n").chars().take(1000).collect();
        return Err(Failure::new(
            FailureKind::Server,
            format!("the tool reported an error: {said}"),
        ));
    }
    match (&result["content"], &result["structuredContent"]) {
        (Value::Array(blocks), structured) if !blocks.is_empty() || structured.is_null() => {}
        (_, Value::Null) => return Err(malformed("the tool's `content`", result)),
        (_, Value::String(text)) => texts.push(text.clone()),
        (_, structured) => texts.push(structured.to_string()),
    }
    let text = (!texts.is_empty()).then(|| Piece::text(texts.join("\n")));
    Ok(Reply::new(text.into_iter().chain(others).collect()))
}
