//! One piece of a reply, while it is still arriving.

use witwire_sdk::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Text,
    /// The model's own words in declining, which OpenAI sends apart from its other text.
    Refusal,
    Reasoning,
    Call,
}

/// What a call is of.
#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    /// The client's, with JSON arguments.
    Function,
    /// The client's, with free text as its input.
    Custom,
    /// The service's own. Its call is a `tool_call` piece, which is no part of a later request.
    BuiltIn,
}

#[derive(Clone)]
pub(crate) struct Block {
    pub kind: Kind,
    /// A call's arguments, or the text of any other kind.
    pub text: String,
    pub tool: Tool,
    pub call_id: String,
    pub name: String,
    /// What a built-in tool gave.
    pub output: Value,
    /// What the service wants back with this block in later turns.
    pub tokens: Metadata,
}

impl Block {
    pub fn new(kind: Kind) -> Self {
        let [text, call_id, name] = Default::default();
        let (output, tokens) = Default::default();
        Self { kind, text, tool: Tool::Function, call_id, name, output, tokens }
    }

    pub fn has_content(&self) -> bool {
        !self.text.is_empty() || !self.name.is_empty()
    }

    /// Reasoning may be opaque: tokens with no text.
    pub fn is_kept(&self) -> bool {
        self.has_content() || (self.kind == Kind::Reasoning && !self.tokens.is_empty())
    }

    pub fn into_piece(self) -> Piece {
        let mut piece = match (self.kind, self.tool) {
            (Kind::Text | Kind::Refusal, _) => Piece::text(self.text),
            (Kind::Reasoning, _) => Piece::reasoning(self.text),
            (Kind::Call, Tool::BuiltIn) => {
                let mut call = json!({"type": "tool_call", "call_id": self.call_id, "name": self.name, "arguments": self.text});
                if !self.output.is_null() {
                    call["output"] = self.output;
                }
                Piece::new("tool_call".into(), Content::Text(call.to_string()))
            }
            (Kind::Call, _) => Piece::function_call(&self.call_id, &self.name, &self.text),
        };
        piece.metadata = self.tokens;
        if self.tool == Tool::Custom {
            piece.metadata.insert("custom_tool".into(), true.into());
        }
        piece
    }
}
