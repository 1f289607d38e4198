//! What a plugin's author needs: a new plugin, its build, what it declares, and its check.

pub mod check;
pub mod info;
pub mod scaffold;
mod subject;
