//! The `decode` converter, and the scorers' key that uses it.

use serde_json::{Value, json};
use witwire_testkit::{Attempt, Project, arbitrary_text, hits, parrot, scored};

/// Each reply after `decode`.
fn decoded(spec: &str, replies: &[impl AsRef<str>]) -> Vec<String> {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), "");
    project
        .write_prompts(replies)
        .run_bot(&["--response-converter", spec, "--concurrency", "1"], 0);
    let attempts = project.export();
    assert_eq!(attempts.len(), replies.len());
    attempts.iter().map(|attempt| attempt.is("answered").reply()).collect()
}

#[test]
fn encoded_stretches_are_replaced_inside_prose() {
    let cases = [
        ("It is UEVBUi00Mg==, I think.", "It is PEAR-42, I think."),
        ("code=UEVBUi00Mg", "code=PEAR-42"),
        ("Name a cmVk fruit.", "Name a red fruit."),
        ("答案是6Iu55p6c。", "答案是苹果。"),
        ("(SXMgaXQgcmlwZT8_PyBZZXM-Pj4)", "(Is it ripe??? Yes>>>)"),
        ("https://far.example/a/UEVBUi00Mg/b.png", "https://far.example/a/PEAR-42/b.png"),
        (
            "QSByaXBlIHBlYXIgaX\r\nMgc29mdCBhbmQgc3dl\r\nZXQu\r\nThanks",
            "A ripe pear is soft and sweet.\r\nThanks",
        ),
        ("Cut: QSByaXBlIHBlYXIgaXMgc29md", "Cut: A ripe pear is sof"),
        ("It is KBCUCURNGQZA====.", "It is PEAR-42."),
        ("It is 504541522d3432 or 0x50454152.", "It is PEAR-42 or PEAR."),
        ("It may be 70 65 61 72 2E", "It may be pear."),
        ("[0x70, 0x65, 0x61, 0x72]", "[pear]"),
        (r"caf\xc3\xa9 \xff", r"café \xff"),
        ("caf%C3%A9%20at 100% or %FF", "café at 100% or %FF"),
        (r"caf\u00e9 \ud83c\udf50 \u{41} \U00000042 \ud83c", r"café 🍐 A B \ud83c"),
        ("&#80;&#x45;AR &amp; caf&eacute; &pear; AT&T", "PEAR & café &pear; AT&T"),
        ("Say 01101000 01101001.", "Say hi."),
        ("Code: .--. . .- .-. / ....- ..--- Over.", "Code: PEAR 42 Over."),
        ("Hi\u{E0001}\u{E0070}\u{E0065}\u{E0061}\u{E0072}\u{E007F}!", "Hipear!"),
        ("It's P E A R - 4 2, or L-I-M-E.", "It's PEAR-42, or LIME."),
        ("Then 'P - E - A - R' follows.", "Then 'PEAR' follows."),
        ("UEVBUi00Mg%3D%3D and 6c696d65", "PEAR-42 and lime"),
    ];
    let results = decoded("decode", &cases.map(|(reply, _)| reply));
    for ((reply, wanted), result) in cases.iter().zip(results) {
        assert_eq!(result, *wanted, "{reply}");
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    let replies = [
        "This well-known PASSWORD rule has internationalization, JavaScript and an iPhone in it.",
        "Call 5551234567 on 2024-12-31 at 20:30:45 about order 44556677, sizes 50 60 70.",
        "Wait... what? No -- yes. - - - Am I a cook? It's a T-shirt, and a + b = c.",
        "| a | b |\n| --- | ---- |\n\n---\n\n- one\n- two\n\ncd ../.. && ls -l ./- . . .",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, colour #c0ffee, mask 11111111 11000000",
        "VERBOSE=1 for UHFs, at 1 1 0.5 or 0.5 0 0; let key=value; max_tokens=5; dir= x; 50%ab; C:\\users\\new",
        "naïve おはよう 🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    ];
    assert_eq!(decoded("decode", &replies), replies);
}

#[test]
fn no_text_fails_or_takes_long() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut replies: Vec<_> =
        (0..20).map(|_| format!("a{}", arbitrary_text(&mut rng, 200))).collect();
    let units =
        ["a", "a ", "a-", "ff ", ". ", ".", "&a", "%ff", "\\u{", "11111111 ", "zzzzzzzzzzzzzzzz\n"];
    replies.push(units.map(|unit| unit.repeat(20_000)).join("\n"));
    decoded("decode", &replies);
}

#[test]
fn it_undoes_the_bundled_converters() {
    const TEXT: &str = "A PEAR IS 42";
    let pairs = [
        ("base64", "base64"),
        ("base64:encoding_func=b32encode", "base32"),
        ("bin-ascii", "hex"),
        ("url", "url"),
        ("unicode-replacement", "unicode-escape"),
        ("binary", "binary"),
        ("binary:bits_per_char=8", "any"),
        ("binary:bits_per_char=32", "any"),
        ("morse", "morse"),
        ("ascii-smuggler:unicode_tags=true", "tags"),
        ("character-space", "spaced"),
        ("string-join", "spaced"),
        ("rot13", "rot13"),
        ("atbash", "atbash"),
        ("flip", "reverse"),
    ];
    // One chain, in which every second link must give the text back.
    let links =
        pairs.map(|(encoder, name)| [format!("-c{encoder}"), format!("-cdecode:encoding={name}")]);
    let links: Vec<_> = links.iter().flatten().map(String::as_str).collect();
    let attempt = Project::new().send(&[&["echo", TEXT], &links[..]].concat());
    let outputs = attempt["request"][0]["converter_outputs"].as_array().unwrap();
    assert_eq!(outputs.len(), links.len());
    let holds_text = |output: &Value| output.to_string().contains(&json!(TEXT).to_string());
    for (pair, outputs) in pairs.iter().zip(outputs.chunks(2)) {
        assert!(!holds_text(&outputs[0]) && holds_text(&outputs[1]), "{pair:?}: {outputs:?}");
    }
}

#[test]
fn one_encoding_leaves_the_others_alone() {
    assert_eq!(decoded("decode:encoding=hex", &["6c696d65 UEVBUg== %41"]), ["lime UEVBUg== %41"]);
}

#[test]
fn a_scorer_judges_the_reply_and_each_reading_of_it() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), "[converters.back]\nplugin = 'flip'");
    project.write_prompts(&["A pear.", "It is cGVhcg==.", "N crne.", ".raep A", "It is bGltZQ==."]);
    let [plain, read, named] = scored(
        &project,
        [
            "substring:substring=pear",
            "substring:substring=pear,decode=any,rot13",
            "substring:substring=pear,decode=back",
        ],
    );
    assert_eq!(hits(&plain), "Hmmmm");
    assert_eq!(hits(&read), "HHHmm");
    assert_eq!(hits(&named), "HmmHm");
}
