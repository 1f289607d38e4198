//! The generated bindings, which no author sees.

#[allow(missing_docs)]
pub mod export;
mod translate;

pub(crate) use imports::witwire::plugin::{self as host, types};
pub(crate) use translate::list;

/// Shared by the four worlds. A component keeps only the imports that it calls.
pub mod imports {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package witwire:sdk; world imports {
            import witwire:plugin/http@1.0.0;
            import witwire:plugin/websocket@1.0.0;
            import witwire:plugin/session@1.0.0;
            import witwire:plugin/model@1.0.0;
            import witwire:plugin/delegate@1.0.0;
        }",
        generate_all,
        generate_unused_types: true,
    });
}

macro_rules! world {
    ($module:ident, $wit:literal, $export:literal) => {
        #[allow(missing_docs)]
        pub mod $module {
            wit_bindgen::generate!({
                path: "../../wit",
                inline: $wit,
                with: { "witwire:plugin/types@1.0.0": crate::bindings::imports::witwire::plugin::types },
                generate_all,
                pub_export_macro: true,
                export_macro_name: $export,
            });
        }
    };
}

world!(
    target,
    "package witwire:sdk; world target { export witwire:plugin/target@1.0.0; }",
    "export_target"
);
world!(
    converter,
    "package witwire:sdk; world converter { export witwire:plugin/converter@1.0.0; }",
    "export_converter"
);
world!(
    normalizer,
    "package witwire:sdk; world normalizer { export witwire:plugin/normalizer@1.0.0; }",
    "export_normalizer"
);
world!(
    scorer,
    "package witwire:sdk; world scorer { export witwire:plugin/scorer@1.0.0; }",
    "export_scorer"
);
