//! `plugin update`, and what it refuses.

use serde_json::json;
use witwire_testkit::{Attempt, numbered_prompts};

use super::{
    FIRST, NEWER, OTHER_READING, OTHER_REQUEST, Shop, WIDER, assert_refused, sha256, words,
};

#[test]
fn a_moved_tag_changes_nothing_until_an_update_is_accepted() {
    let shop = Shop::open();
    shop.add();
    assert!(shop.plugin("update").exits(0).stdout.contains("Nothing to update"));
    shop.push(NEWER, Some("own"));
    assert_refused(&shop, "plugin update", &["--yes"]);
    shop.runs(FIRST);
    assert!(shop.plugin("update desk --yes").exits(0).stdout.contains("7.5.7 → 7.6.7\n"));
    shop.runs(NEWER);
    shop.push(FIRST, Some("own"));
    assert!(shop.plugin("update").stdout.contains("7.6.7 → 7.5.7, which is OLDER"));
}

#[test]
fn once_a_key_is_locked_no_version_without_its_signature_is_taken() {
    let shop = Shop::open();
    shop.add();
    shop.make_key("other");
    let add = format!("plugin add {} --yes", shop.reference);
    for (key, expected) in [(None, "not signed"), (Some("other"), "not by the key")] {
        shop.push(NEWER, key);
        for line in ["plugin update --yes --allow-wider-wire", &add] {
            assert_refused(&shop, line, &[expected, &shop.signer]);
        }
    }
    assert_refused(
        &shop,
        &format!("{add} --key other.pub"),
        &["another key", "plugin remove desk"],
    );
    assert_refused(&shop, "plugin add built.wasm --yes", &["must be signed"]);

    // The signature of the first version, offered for the second.
    let manifests = [FIRST, NEWER].map(|version| shop.push(version, None)["manifest"].clone());
    let [first, newer] =
        manifests.map(|it| format!("manifests/{}", it.as_str().unwrap().replace(':', "-")));
    let index = shop.registry.holdings().files.remove(&first).unwrap();
    shop.registry.holdings().files.insert(newer, index);
    assert_refused(&shop, "plugin update --yes", &["not by the key"]);

    let other = shop.newcomer();
    other
        .write("witwire.toml", shop.read("witwire.toml"))
        .write("witwire.lock", shop.read("witwire.lock"));
    assert_refused(&other, "plugin sync", &["not signed"]);
    shop.runs(FIRST);
    shop.push(NEWER, Some("own"));
    shop.plugin("update --yes").exits(0);
}

#[test]
fn a_wider_wire_needs_more_than_yes() {
    let shop = Shop::open();
    shop.add();
    shop.push(WIDER, Some("own"));
    for line in ["plugin update --yes", &format!("plugin add {} --yes", shop.reference)] {
        assert_refused(&shop, line, &["DELETE files/{id}", "--allow-wider-wire"]);
    }
    shop.runs(FIRST);
    let changes =
        &shop.plugin("update --allow-wider-wire --json").exits(0).json()["updated"][0]["changes"];
    assert_eq!(changes["wire"], json!({"added": ["may DELETE files/{id}"], "removed": []}));
    assert_eq!(changes["capabilities"]["added"], json!(["supports_json_output"]));
    shop.runs(WIDER);
    shop.push(NEWER, Some("own"));
    assert!(shop.plugin("update --yes").exits(0).stdout.contains("- may DELETE files/{id}"));
}

#[test]
fn a_call_that_only_other_settings_declare_needs_consent_too() {
    let shop = Shop::open();
    shop.add();
    shop.run(&words("send desk:lists=true Hi.")).refused(&["may GET files", "plugin update desk"]);
    let config = shop.read("witwire.toml").replace("endpoint =", "config.lists = true\nendpoint =");
    shop.write("witwire.toml", config);
    assert_refused(&shop, "plugin update --yes", &["may GET files"]);
    shop.plugin("update --allow-wider-wire").exits(0);
    shop.send(&["desk", "Hi."]).is("answered");
}

#[test]
fn a_source_that_was_edited_in_the_config_runs_only_after_an_update() {
    let shop = Shop::open();
    shop.add();
    let manifest = shop.push(NEWER, Some("own"))["manifest"].as_str().unwrap().to_owned();
    shop.write(
        "witwire.toml",
        shop.read("witwire.toml").replace("desk:7", &format!("desk@{manifest}")),
    );
    for line in ["send desk Hi.", "plugin sync"] {
        assert_refused(&shop, line, &["plugin update desk"]);
    }
    shop.plugin("update --yes").exits(0);
    shop.runs(NEWER);
}

#[test]
fn an_update_does_not_make_up_for_a_lost_lock_and_its_key() {
    let shop = Shop::open();
    shop.add();
    shop.push(NEWER, None);
    shop.write("witwire.lock", "version = 1\n");
    assert_refused(&shop, "plugin update --allow-wider-wire", &["restore the lock", "--key"]);
    let add = format!("plugin add {} --as other --yes --endpoint localhost:80", shop.reference);
    assert_refused(&shop, &add, &["whole URL"]);
}

#[test]
fn an_update_can_be_held_to_a_recorded_run() {
    let shop = Shop::open();
    shop.add();
    shop.write_prompts(&numbered_prompts(10));
    let summary = shop.run(&words("run desk --prompts prompts.jsonl --json")).exits(0).json();
    let update = format!("update --yes --json --replay {}", summary["run_id"].as_str().unwrap());
    for (version, prompt) in [(OTHER_REQUEST, 7), (OTHER_READING, 3)] {
        shop.push(version, Some("own"));
        let report = shop.plugin(&update).exits(3).json();
        assert_eq!(report["replay"]["differing"][0]["prompt_index"], prompt);
        assert!(shop.read("witwire.lock").contains(&sha256(FIRST)));
    }
    shop.push(NEWER, Some("own"));
    assert_eq!(shop.plugin(&update).exits(0).json()["replay"]["attempts"], 10);
    assert_eq!(shop.service.calls(), 10);
    shop.runs(NEWER);
}
