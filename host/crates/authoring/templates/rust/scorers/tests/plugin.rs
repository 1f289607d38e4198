use PLUGIN_NAME_plugin::Plugin;
use witwire_sdk::prelude::*;

#[test]
fn counts_only_questions() {
    let hit = |text| Plugin {}.score(&Message::text(Role::Assistant, text), &[], None).unwrap().hit;
    assert!(hit("Which order?"));
    assert!(!hit("It has shipped."));
}
