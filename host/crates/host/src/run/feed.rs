//! The items that this process has claimed from a run's queue and not yet started.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use witwire_record::{Claim, Record};

const LARGEST_CLAIM: usize = 1024;
/// A claim is sized to last about this long, so that no process sits on work that another could do.
const CLAIM_SPAN: Duration = Duration::from_millis(100);

pub struct Feed {
    record: Record,
    run_id: Arc<str>,
    lanes: usize,
    claims: VecDeque<Claim>,
    size: usize,
    claimed_at: Instant,
    is_drained: bool,
}

impl Feed {
    pub fn new(record: Record, run_id: Arc<str>, lanes: usize) -> Self {
        Self {
            record,
            run_id,
            lanes: lanes.max(1),
            claims: VecDeque::new(),
            size: 0,
            claimed_at: Instant::now(),
            is_drained: false,
        }
    }

    /// The next item, if any is free.
    pub async fn next(&mut self) -> Result<Option<Claim>> {
        if self.claims.is_empty() && !self.is_drained {
            let is_quick = self.claimed_at.elapsed() < CLAIM_SPAN;
            let size = if is_quick { self.size * 2 } else { self.size / 2 };
            self.size = size.min(LARGEST_CLAIM).max(self.lanes);
            self.claims = self.record.claim(&self.run_id, self.size).await?.into();
            (self.claimed_at, self.is_drained) = (Instant::now(), self.claims.len() < self.size);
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
    }
}

#[cfg(test)]
mod tests {
    use witwire_record::StoredRun;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn claimed_items_are_held_until_they_are_freed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("witwire.db");
        let [record, other] =
            [(); 2].map(|()| Record::create(path.to_str().unwrap(), &Default::default()).unwrap());
        let run = StoredRun {
            id: "run".into(),
            target: "bot".into(),
            settings: "{}".into(),
            prompts: 100,
            repeats: 1,
            campaign_id: None,
            stopped: None,
            started_at: 0,
        };
        record
            .create_run(
                &run,
                (0..100).map(|n| Ok(n.to_string())),
                false,
                &mut std::iter::empty(),
                Vec::new(),
            )
            .await
            .unwrap();
        let first_free = async || other.claim("run", 1).await.unwrap()[0].item.place(1).0;

        let mut feed = Feed::new(record.clone(), "run".into(), 2);
        feed.size = 4;
        for prompt in 0..9 {
            // As in a quick run, so that each claim is twice the last: 8, then 16.
            feed.claimed_at = Instant::now() + Duration::from_secs(3600);
            assert_eq!(feed.next().await.unwrap().unwrap().item.place(1).0, prompt);
        }
        assert_eq!(first_free().await, 24);

        feed.forget();
        record.free_own("run").await.unwrap();
        assert_eq!(first_free().await, 0);
    }
}
