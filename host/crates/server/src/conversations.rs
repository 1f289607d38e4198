//! The conversations that this server can continue without reading memory, and when each ends.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use witwire_host::{Conversation, Plan, lock};

use super::error::{ApiError, ApiResult};
use super::library::Library;

/// The room of each pool. A session may hold a socket, so there are fewer of those.
const PLAIN: Room = Room { conversations: 20_000, bytes: 64 << 20 };
const WITH_SESSION: Room = Room { conversations: 2_000, bytes: 256 << 20 };

/// A digest of all that a client has said and been told.
pub type Transcript = [u8; 32];

pub struct Kept {
    /// Its plan is that of the latest turn, and so has the version that can close the session.
    pub conversation: Conversation,
    /// What a request must start with to continue it. None if only its id does.
    pub transcript: Option<Transcript>,
    /// The latest that has the plugins with which it began.
    library: Option<Arc<Library>>,
}

impl Kept {
    pub fn new(conversation: Conversation) -> Self {
        Self { conversation, transcript: None, library: None }
    }

    /// The plan of its next turn: `plan`, from the `current` library, unless a plugin has changed
    /// since it began. Another version could not be relied on to read its session or its turns.
    pub async fn own_version<F: Future<Output = ApiResult<Arc<Plan>>>>(
        &mut self,
        current: Arc<Library>,
        plan: Arc<Plan>,
        plan_in: impl FnOnce(Arc<Library>) -> F,
    ) -> Arc<Plan> {
        if let Some(earlier) = self.library.clone().filter(|it| !Arc::ptr_eq(it, &current))
            && let Ok(own) = Box::pin(plan_in(earlier)).await
            && own.digests() != plan.digests()
        {
            return own;
        }
        self.library = Some(current);
        plan
    }

    pub fn id(&self) -> &str {
        self.conversation.id()
    }

    /// Whether the service holds something for it, so that it must be closed and not just dropped.
    pub fn has_session(&self) -> bool {
        self.conversation.plan.target.capabilities.keeps_history()
            || self.conversation.has_session()
    }
}

struct Room {
    conversations: usize,
    bytes: usize,
}

/// Idle conversations by the number of their latest turn on this server, and so oldest first.
#[derive(Default)]
struct Pool {
    idle: BTreeMap<u64, (Instant, Kept)>,
    bytes: usize,
}

#[derive(Default)]
struct State {
    /// Apart, so that a flood of plain conversations closes no session.
    pools: [Pool; 2],
    turns: u64,
    by_id: HashMap<String, u64>,
    by_transcript: BTreeSet<(Transcript, u64)>,
    busy: HashSet<String>,
}

impl State {
    fn take(&mut self, number: u64) -> Option<Kept> {
        let kept = self.pools.iter_mut().find_map(|pool| {
            let (_, kept) = pool.idle.remove(&number)?;
            pool.bytes -= kept.conversation.size();
            Some(kept)
        })?;
        self.by_id.remove(kept.id());
        if let Some(transcript) = kept.transcript {
            self.by_transcript.remove(&(transcript, number));
        }
        Some(kept)
    }
}

#[derive(Clone, Default)]
pub struct Conversations(Arc<Mutex<State>>);

/// Keeps all others from a conversation until it is dropped.
pub struct Lease {
    owner: Conversations,
    id: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.owner.0).busy.remove(&self.id);
    }
}

impl Conversations {
    fn lease(&self, state: &mut State, id: &str) -> Lease {
        state.busy.insert(id.to_owned());
        Lease { owner: self.clone(), id: id.to_owned() }
    }

    /// Takes the conversation with this id, whether it is kept here or not.
    pub fn by_id(&self, id: &str) -> ApiResult<(Lease, Option<Kept>)> {
        let mut state = lock(&self.0);
        if state.busy.contains(id) {
            let message = format!("the conversation {id} has a turn in flight; wait for its reply");
            return Err(ApiError::new(StatusCode::CONFLICT, "conversation_busy", message));
        }
        let kept = state.by_id.get(id).copied().and_then(|number| state.take(number));
        Ok((self.lease(&mut state, id), kept))
    }

    /// Takes the latest conversation with this transcript, so that no other request extends it.
    pub fn by_transcript(&self, transcript: Transcript) -> Option<(Lease, Kept)> {
        let mut state = lock(&self.0);
        let mut same = state.by_transcript.range((transcript, 0)..=(transcript, u64::MAX));
        let (_, number) = *same.next_back()?;
        let kept = state.take(number)?;
        Some((self.lease(&mut state, kept.id()), kept))
    }

    /// Puts a conversation back as it was taken, or in the room that was made for it.
    pub fn give_back(&self, mut lease: Lease, kept: Kept) {
        // The next turn may take it at once, and the end of this lease must not end that one's.
        let (id, mut state) = (std::mem::take(&mut lease.id), lock(&self.0));
        state.turns += 1;
        let number = state.turns;
        state.busy.remove(&id);
        state.by_id.insert(id, number);
        state.by_transcript.extend(kept.transcript.map(|transcript| (transcript, number)));
        let pool = &mut state.pools[usize::from(kept.has_session())];
        pool.bytes += kept.conversation.size();
        pool.idle.insert(number, (Instant::now(), kept));
    }

    /// Keeps a conversation after a turn. Gives those that made room for it and must be closed.
    pub fn keep(&self, lease: Lease, kept: Kept) -> Vec<(Lease, Kept)> {
        let (has_session, size) = (kept.has_session(), kept.conversation.size());
        let room = if has_session { WITH_SESSION } else { PLAIN };
        let (mut state, mut evicted) = (lock(&self.0), Vec::new());
        while let pool = &state.pools[usize::from(has_session)]
            && (pool.idle.len() >= room.conversations || pool.bytes + size > room.bytes)
            && let Some(oldest) = pool.idle.keys().next().copied()
        {
            let oldest = state.take(oldest).filter(|_| has_session);
            evicted.extend(oldest.map(|kept| (self.lease(&mut state, kept.id()), kept)));
        }
        drop(state);
        self.give_back(lease, kept);
        evicted
    }

    /// Forgets those that have been idle for this long, until it comes to one that must be closed.
    pub fn next_expired(&self, timeout: Duration) -> Option<(Lease, Kept)> {
        loop {
            let mut state = lock(&self.0);
            let mut oldest = state.pools.iter().filter_map(|pool| pool.idle.first_key_value());
            let (&number, _) = oldest.find(|(_, (since, _))| since.elapsed() >= timeout)?;
            if let Some(kept) = state.take(number).filter(Kept::has_session) {
                return Some((self.lease(&mut state, kept.id()), kept));
            }
        }
    }

    pub fn idle(&self) -> usize {
        lock(&self.0).by_id.len()
    }
}
