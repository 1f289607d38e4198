//! Finds secrets, keeps them from plugins and out of the record, and leaves all other text alone.

mod fields;
mod issued;
mod pasted;
mod recognize;
mod scrub;
mod seal;
mod slots;
mod split;

pub use issued::Issued;
pub use pasted::Lifted;
pub use recognize::{Part, is_credential, is_secret_cookie};
pub use scrub::{REDACTED, Scrubber};
pub use seal::SessionKey;
pub use slots::Slots;
pub use split::scrub_parts;
