//! Two sends that want the same turn of a conversation. The first to store it has it.

use super::Memory;
use super::database::sql;

/// Another send has this turn. The attempt was not stored, and so sent nothing.
#[derive(Clone, Debug)]
pub struct Conflict {
    conversation_id: String,
    turn: i64,
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { conversation_id, turn } = self;
        write!(
            f,
            "another process has taken turn {turn} of the conversation {conversation_id}, so this one was not sent; wait for its reply, and send again"
        )
    }
}

impl std::error::Error for Conflict {}

impl Memory {
    /// Whether a conflict is why this attempt could not be stored. Each database words it otherwise.
    pub(super) fn conflict(&self, id: &str, conversation_id: &str, turn: i64) -> Option<Conflict> {
        let other = "SELECT 1 FROM attempts WHERE conversation_id = ?1 AND turn = ?2 AND id <> ?3";
        self.query(sql!(other, conversation_id, turn, id)).ok()?.pop()?;
        Some(Conflict { conversation_id: conversation_id.to_owned(), turn })
    }
}
