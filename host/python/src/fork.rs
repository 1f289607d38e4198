//! A forked child has its parent's locks and database connections, but none of its threads. It can
//! neither use them nor drop them, and the compiler's and SQLite's own state is shared by all hosts.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::problem::{Class, Problem};

/// The process that first started threads, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// For a process that is about to start threads.
pub fn claim() -> Result<(), Problem> {
    let _ = OWNER.compare_exchange(0, std::process::id(), Ordering::SeqCst, Ordering::SeqCst);
    if is_child() { Err(refusal()) } else { Ok(()) }
}

fn is_child() -> bool {
    ![0, std::process::id()].contains(&OWNER.load(Ordering::SeqCst))
}

fn refusal() -> Problem {
    let message = "this process was forked from one that had already used Witwire, and lacks its \
        threads; start workers with multiprocessing.get_context(\"spawn\"), use threads, or make \
        the first call after the fork";
    Problem::new(Class::Fork, message)
}

/// A value that such a child cannot get, and leaks.
pub struct Unshared<T>(Option<T>);

impl<T> Unshared<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn get(&self) -> Result<&T, Problem> {
        self.0.as_ref().filter(|_| !is_child()).ok_or_else(refusal)
    }
}

impl<T> Drop for Unshared<T> {
    fn drop(&mut self) {
        if is_child() {
            std::mem::forget(self.0.take());
        }
    }
}
