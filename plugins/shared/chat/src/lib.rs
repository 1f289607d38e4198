//! What the targets for model providers share: settings, the request body, the conversation in
//! parsed form, and the reading of a reply, whole or streamed.

mod block;
mod body;
mod chunks;
mod draft;
mod exchange;
pub mod files;
mod filters;
mod history;
mod openai_calls;
pub mod openai_messages;
mod reuse;
mod seam;
mod settings;
pub mod url;

pub use block::{Kind, Tool};
pub use body::{Body, is_probe};
pub use draft::{Draft, Ending, Usage};
pub use exchange::{Protocol, exchange, items, malformed, rejection};
pub use filters::is_filter_reason;
pub use history::{Call, CallResult, Part, Turn, no_audio, signature, turns, with_reasoning};
pub use openai_calls::Calls;
pub use reuse::Fields;
pub use seam::Seam;
pub use settings::{Common, check_range, one_of};
