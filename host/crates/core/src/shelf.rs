//! What has loaded, by the text that named it.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::lock;

/// Callers can think up ever new settings, so only so many are kept.
const MOST_KEPT: usize = 512;
const LONGEST_KEY: usize = 64 << 10;

pub struct Shelf<T>(Mutex<HashMap<String, T>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Shelf<T> {
    pub async fn get_or<E, F>(&self, key: &str, load: impl FnOnce() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        if let Some(loaded) = lock(&self.0).get(key) {
            return Ok(loaded.clone());
        }
        let loaded = Box::pin(load()).await?;
        if key.len() <= LONGEST_KEY {
            let mut shelf = lock(&self.0);
            if shelf.len() >= MOST_KEPT {
                shelf.clear();
            }
            shelf.insert(key.to_owned(), loaded.clone());
        }
        Ok(loaded)
    }

    pub fn keys(&self) -> Vec<String> {
        lock(&self.0).keys().cloned().collect()
    }
}
