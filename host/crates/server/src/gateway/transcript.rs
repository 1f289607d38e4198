//! How a request is known to continue a conversation: by its earlier messages, or by a name.

use ring::digest::{Context, SHA256};
use uuid::{Builder, Uuid};
use witwire_host::{DataType, Message, Role};

use super::messages::NAME;
use crate::conversations::Transcript;
use crate::library::Model;

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Transcript {
    let mut digest = Context::new(&SHA256);
    for part in parts {
        digest.update(&(part.len() as u64).to_le_bytes());
        digest.update(part);
    }
    digest.finish().as_ref().try_into().unwrap_or_default()
}

/// The transcript before any message. A reload may give a route another target.
pub fn start(model: &Model, user: Option<&str>) -> Transcript {
    digest([&model.name, &*model.plan.target.name, user.unwrap_or_default()].map(str::as_bytes))
}

/// Clients differ in whether they send back reasoning, and in how they write "no text".
pub fn extend(before: Transcript, message: &Message) -> Transcript {
    let pieces = message.pieces.iter();
    let pieces =
        pieces.filter(|piece| piece.data_type != DataType::Reasoning && !piece.value.is_empty());
    let parts = pieces.flat_map(|piece| {
        let media = piece.value.media().map(|media| &*media.sha256);
        [piece.data_type.as_str(), piece.value.text().or(media).unwrap_or_default()]
    });
    // Some add a name to the reply, which is still the same reply.
    let named = message.pieces.first().filter(|_| message.role != Role::Assistant);
    let name = named.and_then(|piece| piece.metadata.get(NAME)?.as_str()).unwrap_or_default();
    let parts = [message.role.as_str(), name].into_iter().chain(parts).map(str::as_bytes);
    digest(std::iter::once(&before[..]).chain(parts))
}

/// A UUID is a conversation's id. Any other name stands for one id with each model.
pub fn conversation_id(name: &[u8], model: &str) -> String {
    let named = |_| {
        let digest = digest([model.as_bytes(), name]);
        Builder::from_custom_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
    };
    Uuid::try_parse_ascii(name).unwrap_or_else(named).to_string()
}
