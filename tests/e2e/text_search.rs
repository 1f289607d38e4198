//! A search finds the same whether attempts are indexed or not.

use serde_json::Value;
use witwire_testkit::{Project, Server};

fn found(server: &Server, query: &str) -> Vec<Value> {
    let (mut ids, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("/api/v1/attempts?limit=7&{query}{cursor}")).is(200).json();
        ids.extend(page["attempts"].as_array().unwrap().iter().map(|it| it["id"].clone()));
        match page["next"].as_str() {
            Some(next) => cursor = format!("&cursor={next}"),
            None => return ids,
        }
    }
}

#[test]
fn any_part_of_a_text_is_found_in_order_across_stretches() {
    let (project, mut rng) = (Project::new(), fastrand::Rng::with_seed(3));
    let words = [
        "tea",
        "teapot",
        "Straße",
        "SHOP-42",
        "漢字",
        "o'clock",
        "ΟΔΟΣ",
        "extraordinarily",
        "%_\"",
    ];
    for run in 0..4 {
        let mut prompt = |_| {
            format!(
                "{} {} run{run}\n",
                rng.choice(&words[run..]).unwrap(),
                rng.choice(&words[..run + 5]).unwrap()
            )
        };
        project.write("p.txt", (0..12).map(&mut prompt).collect::<String>());
        project.run(&["run", "echo", "--prompts", "p.txt"]).exits(0);
        project.send(&["echo", "A teapot at four o'clock"]);
    }
    assert_eq!(
        project.sql("SELECT (SELECT COUNT(*) FROM stretches), COUNT(*) FROM unindexed"),
        serde_json::json!([[4, 1]])
    );
    let (server, attempts) = (project.serve(&[]), project.export());
    let texts = [
        "eapo",
        "TEA ",
        "a teapot",
        "straße ",
        "op-4",
        "字",
        "'CLOCK",
        "οδος",
        " extraordinarily run",
        "%_\"",
        " ",
        "n3",
        "nowhere",
        "tea nowhere",
    ];
    for text in texts {
        let pattern = regex::Regex::new(&format!("(?i){}", regex::escape(text))).unwrap();
        let holds =
            |it: &&Value| pattern.is_match(it["response"][0]["original_value"].as_str().unwrap());
        let mut expected: Vec<_> =
            attempts.iter().filter(holds).map(|it| it["id"].clone()).collect();
        assert_eq!(expected.is_empty(), text.contains("nowhere"), "{text}");
        let encoded: String = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
        assert_eq!(found(&server, &format!("order=oldest&text={encoded}")), expected, "{text}");
        expected.reverse();
        assert_eq!(found(&server, &format!("text={encoded}")), expected, "{text}");
    }
    let counted = server.get("/api/v1/attempts/count?text=run2").is(200).json();
    assert!(counted["count"] == 12 || counted["next"].is_string(), "{counted}");
}
