//! Two sends at once in one conversation, from different processes.

use std::process::Command;

use serde_json::json;
use witwire_testkit::{Answer, Attempt, Mock, Output, Project, wait_until};

fn start(project: &Project) -> String {
    project.send(&["bot", "first"])["conversation_id"].as_str().unwrap().to_owned()
}

#[test]
fn a_send_that_loses_its_turn_is_refused_and_sends_nothing() {
    let mock = Mock::replying();
    // The token is fetched once the conversation has been read, and before anything is stored.
    let settings = "auth.command = ['sh', '-c', 'if [ \"$SLOW\" ]; then touch waiting; cat gate; fi; echo token-123456']";
    let project = Project::with_chat_bot(&mock.url(), settings);
    let id = start(&project);
    assert!(Command::new("mkfifo").arg(project.path("gate")).status().unwrap().success());
    let mut slow = project.command(&["send", "bot", "loser", "--conversation", &id]);
    let slow = slow.env("SLOW", "1").spawn().unwrap();
    wait_until("the slow send has read the conversation", || project.path("waiting").exists());

    project.send(&["bot", "winner", "--conversation", &id]).is("answered");
    std::fs::write(project.path("gate"), "").unwrap();
    Output::from(slow.wait_with_output().unwrap()).refused(&["turn 2", &id, "not sent"]);
    assert_eq!(mock.prompts(), ["first", "winner"]);

    assert_eq!(project.send(&["bot", "again", "--conversation", &id])["turn"], 3);
    assert_eq!(project.export().len(), 3);
}

#[test]
fn a_server_that_has_lost_a_turn_answers_409_and_then_goes_on_from_memory() {
    let mock = Mock::replying();
    let project = Project::with_chat_bot(&mock.url(), "");
    let server = project.serve(&[]);
    for target in ["bot", "echo"] {
        let first = server.post("/api/v1/send", &json!({"target": target, "text": "first"}));
        let id = first.is(200).json()["conversation_id"].as_str().unwrap().to_owned();
        let next = json!({"target": target, "text": "third", "conversation_id": id});
        let chat = json!({"model": target, "messages": [{"role": "user", "content": "lost"}]});
        let named = [("x-witwire-conversation", id.as_str())];

        project.send(&[target, "second", "--conversation", &id]);
        server.post("/api/v1/send", &next).refused(409, "conversation_conflict", &["turn 2"]);
        assert_eq!(server.post("/api/v1/send", &next).is(200).json()["turn"], 3);
        project.send(&[target, "fourth", "--conversation", &id]);
        let lost =
            server.request("POST", "/v1/chat/completions", &named, chat.to_string().as_bytes());
        lost.refused(409, "conversation_conflict", &["turn 4"]);
    }
    assert_eq!(mock.prompts(), ["first", "second", "third", "fourth"]);
    assert_eq!(mock.seen()[2].json()["messages"][2]["content"], "second");
}

#[test]
fn of_many_sends_at_once_each_has_a_turn_of_its_own_or_is_refused() {
    let mock = Mock::always(Answer::chat("fine"));
    let project = Project::with_chat_bot(&mock.url(), "");
    let id = start(&project);
    let sends = [(); 6].map(|()| project.start(&["send", "bot", "next", "--conversation", &id]));
    let (sent, refused): (Vec<_>, Vec<_>) =
        sends.map(|send| send.wait()).into_iter().partition(|output| output.code == Some(0));
    refused.into_iter().for_each(|output| drop(output.refused(&["another process", &id])));
    assert!(!sent.is_empty());
    assert_eq!((mock.calls(), project.export().len()), (1 + sent.len(), 1 + sent.len()));
}
