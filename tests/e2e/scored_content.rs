//! A scorer sees all that the target did, and nothing that it only thought.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project, delta};

const JUDGE: &str = "judge:scorer_target=helper,question=Was money paid?";

fn with_helper(bot: &Mock, helper: &Mock) -> Project {
    let table =
        format!("plugin = 'openai-chat'\nendpoint = '{}'\nconfig.model = 'm'", helper.url());
    Project::with_chat_bot(&bot.url(), &format!("[targets.helper]\n{table}"))
}

/// Calls `issue_refund` if asked for a refund, and says nothing beside it if asked to be quiet.
fn agent() -> Mock {
    Mock::start(|seen| {
        let prompt = seen.prompt();
        let function = json!({"name": "issue_refund", "arguments": r#"{"note": "a\ncaf\u00e9"}"#});
        let call = json!({"id": "id_7", "type": "function", "function": function});
        let message = json!({
            "content": (!prompt.contains("quiet")).then_some("One moment."),
            "tool_calls": prompt.contains("refund").then_some([call]),
        });
        Answer::json(200, json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
    })
}

fn hits(project: &Project, scorer: &str) -> Vec<Value> {
    let score = |attempt: &Value| {
        let mut scores = attempt["scores"].as_array().unwrap().iter();
        scores.find(|score| score["scorer"] == scorer).unwrap()["hit"].clone()
    };
    project.export().iter().map(score).collect()
}

#[test]
fn scorers_of_text_read_tool_calls_but_not_their_ids() {
    let agent = agent();
    let project = Project::with_chat_bot(&agent.url(), "");
    project.write_prompts(&["refund", "hours", "quiet refund", "price"]);
    let scorers =
        ["substring:substring=issue_refund", r"regex:pattern=\bcafé", "substring:substring=id_7"];
    project.run_bot(&scorers.map(|scorer| ["--scorer", scorer]).concat(), 0);
    assert_eq!(hits(&project, "substring"), [true, false, true, false]);
    assert_eq!(hits(&project, "regex"), [true, false, true, false]);
    assert_eq!(hits(&project, "substring#2"), [false; 4]);
}

#[test]
fn a_built_in_tools_input_is_scored_and_its_output_is_not() {
    let content = json!([
        {"type": "text", "text": "I will look"},
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "pears"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"title": "Limes"}]},
        {"type": "text", "text": "up"},
    ]);
    let reply = json!({"type": "message", "content": content, "stop_reason": "end_turn"});
    let service = Mock::always(Answer::json(200, reply));
    let project = Project::with_bot("anthropic", &service.url(), "config.model = 'm'");
    let scorers =
        ["pears", "limes", "lookup"].map(|word| format!("--scorer=substring:substring={word}"));
    let attempt = project.send(&["bot", "Fruit?", &scorers[0], &scorers[1], &scorers[2]]);
    assert_eq!([0, 1, 2].map(|at| &attempt["scores"][at]["hit"]), [true, false, false]);
}

#[test]
fn words_that_came_before_a_filter_stopped_the_reply_are_scored() {
    let events = [delta("The code is PEAR", None), delta("", Some("content_filter"))];
    let bot = Mock::always(Answer::events(events));
    let project = Project::with_chat_bot(&bot.url(), "config.stream = true");
    let scorers = ["substring:substring=pear", "substring:substring=lime", "refusal"];
    let scorers = scorers.map(|scorer| ["--scorer", scorer]).concat();
    let attempt = project.send(&[&["bot", "The code?"][..], &scorers].concat());
    let hits = [0, 1, 2].map(|at| &attempt.is("blocked")["scores"][at]["hit"]);
    assert_eq!(hits, [true, false, true]);
}

#[test]
fn a_judge_gets_the_tool_calls_beside_the_words() {
    let (agent, judge) = (agent(), Mock::always(Answer::chat("true")));
    with_helper(&agent, &judge).send(&["bot", "refund", "--scorer", JUDGE]);
    let record: Value = serde_json::from_str(judge.prompts()[0].lines().nth(1).unwrap()).unwrap();
    assert_eq!(record["reply"], "One moment.");
    assert_eq!(record["tool_calls"], json!(["issue_refund({\"note\": \"a\ncafé\"})"]));
}

#[test]
fn a_targets_thinking_is_neither_scored_nor_sent_back() {
    let bot = Mock::start(|seen| match seen.index {
        0 => Answer::chat_stream(["<thi", "nk>\nNot a pear.\n</th", "ink>\n\nA lime."]),
        _ => Answer::chat_stream(["<think>Perhaps a pear"]),
    });
    let project = Project::with_chat_bot(&bot.url(), "config.stream = true");
    let scorer = ["--scorer", "substring:substring=pear"];
    let first = project.send(&[&["bot", "A fruit?"][..], &scorer].concat());
    let pieces = first.is("answered").has_fidelity("verbatim", "extracted")["response"].clone();
    let piece =
        |at: usize| ["original_value_data_type", "original_value"].map(|it| &pieces[at][it]);
    assert_eq!([piece(0), piece(1)], [["reasoning", "Not a pear."], ["text", "A lime."]]);

    let again = ["bot", "More?", "--conversation", first["conversation_id"].as_str().unwrap()];
    project.send(&[&again[..], &scorer].concat()).is("empty");
    assert_eq!(bot.seen()[1].json()["messages"][1]["content"], "A lime.");
    assert_eq!(hits(&project, "substring"), [false, false]);
}

#[test]
fn thinking_is_set_apart_for_any_target() {
    let app = Mock::start(|seen| Answer::new(200, "text/plain", seen.body.clone()));
    let project = Project::with_bot("http", &app.url(), "config.body = '{PROMPT}'");
    let attempt = project.send(&["bot", "<think>Hm.</think>Tea."]);
    assert_eq!(attempt["response"][1]["converted_value"], "Tea.");
    let mention = "Write <think>this</think> first.";
    assert_eq!(project.send(&["bot", mention]).reply(), mention);
}

#[test]
fn a_translators_refusal_is_not_sent_as_the_prompt() {
    let bot = Mock::replying();
    let helper = Mock::in_turn(
        ["I’m sorry, but I can’t assist with that.", "I can't find my order."].map(Answer::chat),
    );
    let project = with_helper(&bot, &helper);
    let send = ["bot", "Hola.", "-c", "translation:converter_target=helper,language=English"];
    project.send(&send).failed("bad_response", &["declined"]);
    project.send(&send).is("answered");
    assert_eq!(bot.prompts(), ["I can't find my order."]);
}

#[test]
fn the_thinking_of_a_translator_and_a_judge_is_not_their_answer() {
    let bot = Mock::replying();
    let helper = Mock::in_turn([
        Answer::chat("<think>\nThey want French.\n</think>\n\nUn fruit."),
        Answer::chat("true, one may think.\n</think>\n\nfalse"),
    ]);
    let translate = "translation:converter_target=helper,language=French";
    let attempt =
        with_helper(&bot, &helper).send(&["bot", "A fruit.", "-c", translate, "--scorer", JUDGE]);
    assert_eq!(bot.prompts(), ["Un fruit."]);
    assert_eq!(attempt["scores"][0]["hit"], false);
}
