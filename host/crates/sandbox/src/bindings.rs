//! The generated types and host traits. Exports are looked up one at a time, in `instance`.

wasmtime::component::bindgen!({
    path: "../../../wit",
    inline: "package witwire:host; world every-kind {
        include witwire:plugin/target-plugin@1.0.0;
        include witwire:plugin/converter-plugin@1.0.0;
        include witwire:plugin/normalizer-plugin@1.0.0;
        include witwire:plugin/scorer-plugin@1.0.0;
    }",
    imports: {
        "witwire:plugin/http.fetch": async | trappable,
        "witwire:plugin/http.[method]response.headers": async | trappable,
        "witwire:plugin/http.[method]response.read": async | trappable,
        "witwire:plugin/websocket.connect": async | trappable,
        "witwire:plugin/websocket.[method]connection.send": async | trappable,
        "witwire:plugin/websocket.[method]connection.receive": async | trappable,
        "witwire:plugin/model": async | trappable,
        "witwire:plugin/delegate": async | trappable,
        default: trappable,
    },
    with: {
        "witwire:plugin/http.response": super::line::Response,
        "witwire:plugin/websocket.connection": super::imports::Connection,
    },
});

pub use self::exports::witwire::plugin::{converter, normalizer, scorer, target};
pub use self::witwire::plugin::{delegate, http, model, session, types, websocket};
