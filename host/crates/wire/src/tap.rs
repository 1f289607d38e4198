//! Passes on the words of a reply as they arrive, without any secret.

use std::sync::atomic::{AtomicBool, Ordering};

use witwire_contract::Follower;
use witwire_core::{Attempt, Purpose, ThinkingFilter, Words};

use super::call::Call;

/// Hears words before the attempt is judged, so they are no answer yet. It must not block.
pub type Listener = Box<dyn Fn(&Attempt, Words) + Send + Sync>;

pub struct Tap {
    listener: Listener,
    has_flowed: AtomicBool,
}

impl Tap {
    pub fn new(listener: Listener) -> Self {
        Self { listener, has_flowed: false.into() }
    }

    /// Whether words have gone out, which another try could not take back.
    pub fn has_flowed(&self) -> bool {
        self.has_flowed.load(Ordering::Relaxed)
    }
}

/// The way of one response's words to the tap.
#[derive(Default)]
pub(super) struct Flow {
    follower: Follower,
    /// For the text and the reasoning: what may begin an issued secret, and one of the user's.
    held: [[Vec<u8>; 2]; 2],
    thinking: ThinkingFilter,
}

impl Call {
    /// Comes when the plugin asks for more, so that any token which it has kept is known by then.
    pub(super) fn pass_on(&mut self, flight: usize) {
        let Some(tap) = self.scope.tap.as_ref().filter(|_| self.turn.purpose == Purpose::Target)
        else {
            return;
        };
        let scrubbers = [self.issued(), Some(self.keeper().scrubber())];
        let flight = &mut self.flights[flight];
        let Flow { follower, held, thinking } = &mut **flight.flow.get_or_insert_default();
        self.scope.journal.read(|attempt| {
            let exchange = &attempt.wire[flight.position];
            let Some(new) = self.check.follow(follower, exchange, &flight.seen) else { return };
            let scrubbed = |text: String, held: &mut [Vec<u8>; 2]| {
                let mut bytes = text.into_bytes();
                for (scrubber, held) in scrubbers.iter().zip(held) {
                    bytes = scrubber.as_ref().map(|it| it.chunk(held, &bytes).0).unwrap_or(bytes);
                }
                String::from_utf8_lossy(&bytes).into_owned()
            };
            let mut words = thinking.push(&scrubbed(new.text, &mut held[0]));
            words.reasoning.insert_str(0, &scrubbed(new.reasoning, &mut held[1]));
            if words != Words::default() {
                tap.has_flowed.store(true, Ordering::Relaxed);
                (tap.listener)(attempt, words);
            }
        });
    }
}
