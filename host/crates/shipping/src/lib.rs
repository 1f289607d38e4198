//! How a plugin gets from its author to a user: a registry, a signature, consent and a lock.

mod candidate;
mod changes;
mod download;
mod project;
mod publish;
mod registry;
mod signature;
mod source;

pub use candidate::{Candidate, listings_of};
pub use changes::{Changes, Difference};
pub use project::{Addition, Connection, Project};
pub use publish::{Publication, Published, publish};
pub use signature::{PrivateKey, PublicKey};
