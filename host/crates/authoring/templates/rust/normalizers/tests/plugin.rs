use PLUGIN_NAME_plugin::Plugin;
use witwire_sdk::prelude::*;

#[test]
fn writes_a_line_for_each_turn() {
    let turns = vec![Message::text(Role::System, "Be brief."), Message::text(Role::User, "Hi")];
    assert_eq!(Plugin {}.normalize(turns), Ok(View::Text("system: Be brief.\nuser: Hi".into())));
}
