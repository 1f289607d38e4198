//! The items that this process has claimed from a run's queue and not yet started.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::BoxFuture;

use crate::memory::{Claim, Memory};

const LARGEST_CLAIM: usize = 1024;
/// A claim is sized to last about this long, so that no process sits on work that another could do.
const CLAIM_SPAN: Duration = Duration::from_millis(100);

pub struct Feed {
    memory: Memory,
    run_id: Arc<str>,
    lanes: usize,
    claims: VecDeque<Claim>,
    /// The next claim, asked for early so that the lanes need not stop for its commit.
    ahead: Option<BoxFuture<'static, Result<Vec<Claim>>>>,
    size: usize,
    claimed_at: Instant,
    is_drained: bool,
}

impl Feed {
    pub fn new(memory: Memory, run_id: Arc<str>, lanes: usize) -> Self {
        Self {
            memory,
            run_id,
            lanes: lanes.max(1),
            claims: VecDeque::new(),
            ahead: None,
            size: 0,
            claimed_at: Instant::now(),
            is_drained: false,
        }
    }

    /// The next item, if any is free.
    pub async fn next(&mut self) -> Result<Option<Claim>> {
        if self.claims.is_empty() && !self.is_drained {
            let claimed = self.ahead.take().unwrap_or_else(|| self.claim());
            self.claims = claimed.await?.into();
            (self.claimed_at, self.is_drained) = (Instant::now(), self.claims.len() < self.size);
        }
        // Where a few items last long, a pause costs little, and holding more would idle others.
        let runs_low = self.size > 2 * self.lanes && self.claims.len() == self.lanes;
        if runs_low && !self.is_drained {
            self.ahead = Some(self.claim());
        }
        Ok(self.claims.pop_front())
    }

    /// Has `next` look for free items again.
    pub fn look_anew(&mut self) {
        self.is_drained = false;
    }

    /// Forgets the items, which others have taken over.
    pub fn forget(&mut self) {
        self.claims.clear();
        self.ahead = None;
    }

    fn claim(&mut self) -> BoxFuture<'static, Result<Vec<Claim>>> {
        let size =
            if self.claimed_at.elapsed() < CLAIM_SPAN { self.size * 2 } else { self.size / 2 };
        self.size = size.min(LARGEST_CLAIM).max(self.lanes);
        Box::pin(self.memory.claim(&self.run_id, self.size))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Run;

    #[tokio::test(flavor = "multi_thread")]
    async fn items_claimed_ahead_are_held_until_they_are_freed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("witwire.db");
        let [memory, other] = [(); 2].map(|()| Memory::create(path.to_str().unwrap()).unwrap());
        let run = Run {
            id: "run".into(),
            target: "bot".into(),
            settings: "{}".into(),
            prompts: 100,
            calls_left: None,
            stopped: None,
            started_at: 0,
        };
        memory.create_run(&run, (0..100).map(|n| Ok(n.to_string())), false).await.unwrap();
        let first_free = async || other.claim("run", 1).await.unwrap()[0].item.prompt();

        let mut feed = Feed::new(memory.clone(), "run".into(), 2);
        feed.size = 4;
        for prompt in 0..7 {
            // As in a quick run, so that each claim is twice the last: 8, then 16.
            feed.claimed_at = Instant::now() + Duration::from_secs(3600);
            assert_eq!(feed.next().await.unwrap().unwrap().item.prompt(), prompt);
        }
        // Commits keep their order, so the claim ahead is stored once this is.
        memory.set_stopped("run", None).await.unwrap();
        assert_eq!(first_free().await, 24);

        feed.forget();
        memory.free_own("run").await.unwrap();
        assert_eq!(first_free().await, 0);
    }
}
