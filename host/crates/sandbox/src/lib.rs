//! Loads, caches, limits and calls components. Nothing outside this module knows of wasmtime.

mod bindings;
mod cache;
mod catalog;
mod component;
mod cpu;
mod engine;
mod imports;
mod instance;
mod limiter;
mod line;
mod logs;
mod plugin;
pub mod settings;
mod standard_http;
mod translate;

pub use cache::Cache;
pub use catalog::{Catalog, Listing, components_in};
pub use component::{Component, Descriptor, LARGEST_FILE, read_file};
pub use engine::Sandbox;
pub use imports::Helpers;
pub use plugin::{ConfigFile, ModelUse, Plugin};
