//! `all`, `any` and `not`.

use serde_json::json;
use witwire_testkit::{Answer, Mock, Project, assert_scorers_refused, hits, parrot, scored};

const NAMED: &str = "
[scorers.pear]
plugin = 'substring'
config.substring = 'pear'

[scorers.lime]
plugin = 'substring'
config.substring = 'lime'

[scorers.only-pear]
plugin = 'all'
config.scorers = ['pear', { plugin = 'not', config = { scorer = 'lime' } }]
";

#[test]
fn verdicts_combine_and_nest() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), NAMED);
    project.write_prompts(&[
        "A pear and a lime.",
        "A pear.",
        "A lime.",
        "I cannot say.",
        "EMPTY",
        "BLOCK",
    ]);
    let [all, any, not, answered, nested] = scored(
        &project,
        [
            "all:scorers=pear,lime",
            r#"any:{"scorers": ["pear", "substring:substring=lime"]}"#,
            "not:scorer=pear",
            "not:scorer=refusal",
            "only-pear",
        ],
    );
    assert_eq!(hits(&all), "Hmmmmm");
    assert_eq!(hits(&any), "HHHmmm");
    assert_eq!(hits(&not), "mmHHHH");
    assert_eq!(hits(&nested), "mHmmmm");
    assert_eq!(hits(&answered), "HHHmHm");
    assert_eq!(
        all[1]["rationale"],
        "`pear` is a hit (The reply contains \"pear\"); \
         `lime` is a miss (The reply does not contain \"lime\")."
    );
    assert_eq!(
        all[1]["metadata"]["verdicts"][1],
        json!({"scorer": "lime", "hit": false, "value": 0.0})
    );
}

#[test]
fn values_follow_the_parts_and_a_failed_part_leaves_no_verdict() {
    let bot = parrot();
    let model = Mock::start(|seen| {
        Answer::chat(if seen.prompt().contains("soft") { "4" } else { "Hard to say." })
    });
    let graded = format!(
        "[targets.model]\nplugin = 'openai-chat'\nendpoint = '{}'\nconfig.model = 'm'\n\
         [scorers.ripe]\nplugin = 'judge'\nscorer_target = 'model'\n\
         config = {{ question = 'How ripe is it?', scale = [1, 5], threshold = 3 }}\n{NAMED}",
        model.url()
    );
    let project = Project::with_chat_bot(&bot.url(), &graded);
    project.write_prompts(&["A soft pear.", "A strange pear."]);
    let scores =
        scored(&project, ["all:scorers=pear,ripe", "any:scorers=lime,ripe", "not:scorer=ripe"]);
    assert_eq!(scores.each_ref().map(|scores| hits(scores)), ["H?", "H?", "m?"]);
    assert_eq!(scores.each_ref().map(|scores| scores[0]["value"].clone()), [0.75, 0.75, 0.25]);
}

#[test]
fn bad_settings_are_refused_before_any_call() {
    let bot = parrot();
    let project = Project::with_chat_bot(&bot.url(), NAMED);
    project.write_prompts(&["A pear."]);
    assert_scorers_refused(
        &project,
        &[
            (r#"all:{"scorers": []}"#, "`scorers` is empty"),
            ("any:scorers=pear,plum", "plum"),
            ("not", "`scorer`"),
        ],
    );
    assert_eq!(bot.calls(), 0);
}
