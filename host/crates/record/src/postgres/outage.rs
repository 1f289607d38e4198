//! Waiting for a database that has gone away, and ceasing to.

use std::sync::Mutex;
use std::time::Duration;

use witwire_core::{CancellationToken, Environment, Error, Fault, Notify, lock};

const PAUSE: Duration = Duration::from_millis(250);

/// What all the connections to one server know of it.
pub struct Watch {
    location: String,
    state: Mutex<State>,
    notify: Notify,
    stop: CancellationToken,
}

enum State {
    Reachable,
    Away,
    GivenUp(String),
}

impl Watch {
    pub fn new(location: String, Environment { notify, stop, .. }: &Environment) -> Self {
        Self {
            location,
            state: Mutex::new(State::Reachable),
            notify: notify.clone(),
            stop: stop.clone(),
        }
    }

    /// Fails once waiting has been given up.
    pub fn check(&self) -> Result<(), Error> {
        match &*lock(&self.state) {
            State::GivenUp(cause) => Err(Error::new(
                Fault::Storage,
                format!("stopped while the database was away ({cause})"),
            )),
            _ => Ok(()),
        }
    }

    pub fn is_reachable(&self) {
        let mut state = lock(&self.state);
        if matches!(*state, State::Away) {
            *state = State::Reachable;
            self.tell("is back");
        }
    }

    /// Pauses after a failure to connect.
    pub fn wait(&self, cause: &anyhow::Error) {
        {
            let mut state = lock(&self.state);
            if self.stop.is_cancelled() {
                *state = State::GivenUp(format!("{cause:#}"));
                return;
            }
            if matches!(std::mem::replace(&mut *state, State::Away), State::Reachable) {
                self.tell(&format!("is away ({cause:#}); nothing is sent until it is back"));
            }
        }
        std::thread::sleep(PAUSE);
    }

    fn tell(&self, news: &str) {
        (self.notify)(&format!("the memory {} {news}", self.location));
    }
}
