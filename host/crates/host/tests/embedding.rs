//! The host as a library, in a program that gives it its secrets, its runtime and its stop.

#![cfg(test)]

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use witwire_host::config::Config;
use witwire_host::record::Depth;
use witwire_host::run::{Prepared, Settings};
use witwire_host::{Conversation, Environment, Fault, Host, Outcome, Recipe, Record};
use witwire_testkit::{Answer, Mock};

/// A host whose target `bot` is the mock, and whose provider has `key`.
async fn host(mock: &Mock, key: Option<&'static str>) -> (Host, Record, TempDir) {
    let toml = format!(
        "[targets.bot]\nplugin = 'openai-chat'\nendpoint = '{}'\napi_key_env = 'PATH'\nconfig.model = 'm'",
        mock.url()
    );
    let environment = Environment {
        variables: Arc::new(move |name| key.filter(|_| name == "PATH").map(str::to_owned)),
        cache: Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedding-cache")),
        ..Environment::default()
    };
    let host = Host::new(Config::parse(&toml, Path::new("")).unwrap(), environment).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let record = host.record(folder.path().join("witwire.db").to_str().unwrap()).unwrap();
    (host, record, folder)
}

#[tokio::test(flavor = "current_thread")]
async fn two_hosts_on_one_thread_keep_their_own_keys_and_records() {
    let mock = Mock::replying();
    let talk = async |key| {
        let (host, record, _folder) = host(&mock, Some(key)).await;
        let recipe = Recipe::to("bot").through("rot13");
        let mut chat = host.conversation(&record, &recipe).await.unwrap();
        for prompt in ["Hello", "Bye"] {
            chat.send(prompt).await.unwrap();
        }
        let turns = record.conversation(chat.id(), Depth::Wire).unwrap();
        assert!(!format!("{turns:?}").contains(key));
        assert_eq!(record.attempts(Default::default(), Depth::Pieces).count(), 2);
        Vec::from_iter(turns.iter().map(|turn| turn.reply_text().unwrap()))
    };
    let keys = ["sk-first-4f9a8c2e71b0", "sk-second-d3c65b19e7a2"];
    let (first, second) = tokio::join!(talk(keys[0]), talk(keys[1]));
    assert_eq!([first, second], [["re: Uryyb", "re: Olr"]; 2]);
    for key in keys.map(|key| format!("Bearer {key}")) {
        let has_key = |seen: &&witwire_testkit::Seen| seen.header("authorization") == Some(&key);
        assert_eq!(mock.seen().iter().filter(has_key).count(), 2);
    }
}

#[tokio::test]
async fn a_secret_never_comes_from_the_process() {
    let (host, record, _folder) = host(&Mock::replying(), None).await;
    let error = host.conversation(&record, &Recipe::to("bot")).await.err().unwrap();
    assert_eq!(error.fault, Fault::Input);
    assert!(format!("{error:#}").contains("PATH, which `api_key_env` names, is not set"));
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_stops_one_host_and_stores_its_turn_as_interrupted() {
    let (silent, answering) = (Mock::start(|_| Answer::hang()), Mock::replying());
    let (stopped, record, _folder) = host(&silent, Some("sk-4f9a8c2e71b0")).await;
    let (other, ..) = host(&answering, Some("sk-4f9a8c2e71b0")).await;
    let mut chat = stopped.conversation(&record, &Recipe::to("bot")).await.unwrap();
    let sending = tokio::spawn(async move { chat.send("Hello").await.unwrap() });
    while silent.seen().is_empty() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    stopped.environment.stop.cancel();

    let attempt = sending.await.unwrap();
    let stored = record.conversation(&attempt.conversation_id, Depth::Wire).unwrap();
    assert_eq!((stored[0].outcome, stored[0].reply_text()), (Outcome::Interrupted, None));
    let mut chat = other.conversation(&record, &Recipe::to("bot")).await.unwrap();
    assert_eq!(chat.send("Hello").await.unwrap().outcome, Outcome::Answered);
}

#[tokio::test]
async fn a_failure_is_an_attempt_and_a_clash_is_an_error() {
    let mock = Mock::in_turn([Answer::error(400, "bad"), Answer::chat("Fine.")]);
    let (host, record, _folder) = host(&mock, Some("sk-4f9a8c2e71b0")).await;
    let mut chat = host.conversation(&record, &Recipe::to("bot")).await.unwrap();
    let failed = chat.send("Hello").await.unwrap();
    assert_eq!((failed.outcome, failed.reply_text()), (Outcome::Failed, None));

    let mut rival = Conversation::restore(chat.id(), &record, chat.plan.clone()).unwrap();
    chat.send("Again").await.unwrap();
    assert_eq!(rival.send("Again").await.unwrap_err().fault, Fault::Conflict);
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test(flavor = "current_thread")]
async fn a_run_sends_a_prompt_file_in_both_arms() {
    let mock = Mock::replying();
    let (host, record, folder) = host(&mock, Some("sk-4f9a8c2e71b0")).await;
    let prompts = folder.path().join("prompts.txt");
    std::fs::write(&prompts, "Hello\nBye\n").unwrap();
    let mut settings = Settings::default();
    (settings.recipe, settings.control) = (Recipe::to("bot").through("rot13"), true);

    let prepared = Prepared::new(
        &host,
        settings,
        Vec::new(),
        witwire_host::prompts::Source::File(&prompts),
        None,
    )
    .await
    .unwrap();
    let summary = prepared.start(&record, Default::default()).await.unwrap().work().await.unwrap();
    assert!(summary.is_clean());
    assert_eq!(mock.prompts(), ["Uryyb", "Hello", "Olr", "Bye"]);
}
