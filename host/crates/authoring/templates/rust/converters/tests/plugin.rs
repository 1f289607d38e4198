use PLUGIN_NAME_plugin::Plugin;
use witwire_sdk::prelude::*;

#[test]
fn puts_text_in_upper_case() {
    assert_eq!(Plugin {}.convert(Piece::text("naïve"), 0), Ok(Piece::text("NAÏVE")));
}
