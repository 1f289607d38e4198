//! Targets for the protocols of tools and agents.

mod a2a;
mod mcp;
mod rpc;

witwire_sdk::export_targets!(mcp::Mcp, a2a::A2a);
