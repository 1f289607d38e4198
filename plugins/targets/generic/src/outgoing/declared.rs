//! Writes a template for the wire's declaration: rendered, with each slot's name as its value.

use witwire_sdk::prelude::*;

use super::slots::Slot;
use super::template::{Fill, Filling, Template};

struct Names;

impl Fill for Names {
    fn fill(&self, slot: &Slot) -> Result<Filling> {
        let name = Value::from(format!("{{{}}}", slot.name()));
        Ok(if slot.carries_history() {
            Filling::List(vec![name.to_string()])
        } else {
            Filling::One(name)
        })
    }
}

impl Template {
    pub fn declared(&self) -> Result<String> {
        let unescape = |text: String, slot: &Slot| {
            text.replace(&format!("%7B{}%7D", slot.name()), &format!("{{{}}}", slot.name()))
        };
        Ok(self.slots().fold(self.render(&Names)?, unescape))
    }
}
