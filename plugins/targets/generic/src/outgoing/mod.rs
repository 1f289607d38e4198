//! Turns templates and a conversation into requests and frames.

mod body;
mod declared;
mod head;
mod pasted;
mod places;
mod request;
mod slots;
mod template;
mod values;

pub use head::{Headers, Url};
pub use pasted::RequestText;
pub use places::Format;
pub use request::RequestTemplate;
pub use slots::{Slot, check_session_slots, is_session_name};
pub use template::{RESERVED, Template};
pub use values::{History, HistorySettings, Values};
