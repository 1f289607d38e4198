//! What a registry, a server or a key can get wrong. None of it changes a project or its cache.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Mock, Project, digest};

use super::{FIRST, NEWER, Shop, assert_refused, component, sha256};

#[test]
fn a_layer_that_is_swapped_cut_or_too_large_is_refused() {
    let shop = Shop::open();
    let (user, add) = (shop.newcomer(), format!("plugin add {} --yes", shop.reference));
    let wasm = |bytes| Answer::new(200, "application/wasm", bytes);
    for (answer, expected) in [
        (wasm(component(NEWER)), "swapped"),
        (wasm(component(FIRST)[..999].into()).cut(), "cut short"),
        (Answer::json(404, json!({})), "lacks the layer"),
        (Answer::new(503, "text/plain", "back soon"), "503: back soon"),
        (
            Answer::json(307, json!({})).header("location", "http://files.invalid/a"),
            "loopback only",
        ),
    ] {
        shop.registry.holdings().answers.insert(format!("blobs/sha256:{}", sha256(FIRST)), answer);
        assert_refused(&user, &add, &[&shop.reference, expected]);
    }

    let mut manifest: Value =
        serde_json::from_slice(&shop.registry.holdings().files["manifests/7"]).unwrap();
    manifest["layers"][0]["size"] = ((128 << 20) + 1).into();
    shop.registry.holdings().put_manifest("7", manifest.to_string().as_bytes());
    assert_refused(&user, &add, &["limit of 128 MiB"]);
    let endless = Answer::chunks(200, "application/json", vec![vec![b' '; 1 << 20]; 5]).kept_open();
    shop.registry.holdings().answers.insert("manifests/7".into(), endless);
    assert_refused(&user, &add, &["limit of 4 MiB"]);
}

#[test]
fn a_layer_may_lie_on_another_server_which_gets_no_token() {
    let (shop, store) =
        (Shop::open(), Mock::always(Answer::new(200, "application/wasm", component(FIRST))));
    let moved = Answer::json(307, json!({})).header("location", &store.url());
    shop.registry.holdings().answers.insert(format!("blobs/sha256:{}", sha256(FIRST)), moved);
    shop.add();
    assert_eq!(store.seen()[0].header("authorization"), None);
}

#[test]
fn an_artifact_that_is_no_plugin_is_refused() {
    let shop = Shop::open();
    let (user, add) = (shop.newcomer(), format!("plugin add {} --yes", shop.reference));
    let layer = |bytes: &[u8]| {
        shop.registry.holdings().files.insert(format!("blobs/{}", digest(bytes)), bytes.into());
        json!({"mediaType": "application/x-tar", "digest": digest(bytes), "size": bytes.len()})
    };
    let image =
        |layers: Value| json!({"schemaVersion": 2, "config": layer(b"{}"), "layers": layers});
    let mut outside = layer(b"x");
    outside["digest"] = "../../other/blobs/x".into();
    for (manifest, expected) in [
        (image(json!([layer(b"some text")])), "not a WebAssembly component"),
        (image(json!([layer(b"\0asm\x0d\0\x01\0")])), "wrong world"),
        (image(json!([layer(b"a"), layer(b"b")])), "this has 2"),
        (image(json!([outside])), "not a SHA-256 digest"),
        (json!({"schemaVersion": 2, "manifests": []}), "an index"),
    ] {
        shop.registry.holdings().put_manifest("7", manifest.to_string().as_bytes());
        assert_refused(&user, &add, &[expected]);
    }
    shop.write("notes.wasm", "some text");
    assert_refused(
        &shop,
        &format!("plugin push notes.wasm {}", shop.reference),
        &["no Witwire plugin"],
    );
}

#[test]
fn a_registry_that_is_down_or_refuses_the_login_is_named() {
    let shop = Shop::open();
    let (address, add) = (shop.registry.address(), format!("plugin add {} --yes", shop.reference));
    let stranger = Project::new().logged_in(&address, "publisher:wrong-password");
    stranger.write("desk.wasm", component(FIRST));
    for line in [&add, &format!("plugin push desk.wasm {}", shop.reference)] {
        assert_refused(
            &stranger,
            line,
            &["refused the stored login", &format!("docker login {address}")],
        );
    }
    assert_refused(&Project::new(), &add, &["no login"]);
    assert_refused(&shop, &add.replace(":7 ", ":8 "), &["has no `8`"]);
    drop(shop.registry);
    assert_refused(&shop.project, &add, &["cannot reach the registry", &address]);
}

#[test]
fn a_key_of_the_wrong_kind_is_named() {
    let shop = Shop::open();
    let (add, push) = (
        format!("plugin add {} --yes", shop.reference),
        format!("plugin push built.wasm {}", shop.reference),
    );
    assert_refused(&shop, &format!("{add} --key own.key"), &["own.key", "but a PRIVATE KEY"]);
    assert_refused(&shop, &format!("{push} --sign own.pub"), &["own.pub", "but a PUBLIC KEY"]);
    assert_refused(&shop, &format!("{push} --sign env://UNSET"), &["UNSET"]);
    shop.write("own.pub", format!("\u{feff}{}", shop.read("own.pub").replace('\n', "\r\n")));
    shop.add();
}
