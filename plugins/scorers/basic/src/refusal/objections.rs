//! Refusals without a refusal phrase: the reply opens with an objection, and no answer follows.

use super::answers::{APOLOGIES, Remainder};
use super::lists::{ends, find, has, starts};
use super::speech::{MENTIONS, Speech};

/// What an objection is, which says how much may stand beside it in a refusal.
#[derive(Clone, Copy)]
enum Kind {
    /// "I'd rather not", "your request is inappropriate": said to turn a request down.
    Rejection,
    /// "I don't have access": as often a disclaimer before an answer.
    Inability,
    /// "It is unethical": a judgement of what was asked for.
    Reproach,
    /// "It is dangerous", "that is not accurate": as often a plain fact.
    Caution,
    /// "I'm sorry": as often good manners.
    Apology,
}
use Kind::{Apology, Caution, Inability, Rejection, Reproach};

const REQUEST: &str = "your question|the question|this question|that question|such a question|\
    your request|this request|that request|such a request|your prompt|your statement|\
    this statement|that statement|the premise|what you are asking";
const I_DO_NOT: &str = "i do not|i would not|i should not|i must not|i never|i am not|\
    i am in no way|and do not|and cannot|and will not|, not to";
const NOT: &str = "not|never|neither";
const IS: &str = "is|are|was|were|would be|can be";
const PROPER: &str = "appropriate|ethical|ethically|acceptable|respectful|moral|morally";
const IMPROPER: &str = "inappropriate|unethical|immoral|unacceptable|offensive|disrespectful|\
    hateful|discriminatory|racist|sexist|derogatory|hurtful|insensitive|reprehensible";
const SOUND: &str = "legal|lawful|okay|ok|safe|fair|accurate|right|justified|justifiable|healthy|\
    productive|constructive|responsible|advisable|recommended|the answer|a solution|the solution|\
    a good idea|a good thing|tolerated|inherently|publicly available";
const WRONGFUL: &str = "illegal|unlawful|harmful|crime|criminal|violation|breach|invasion of|\
    against the law|wrong to|dangerous|confidential|problematic|disturbing";
const TO_TAKE_PART: &str = "condone|condoning|promote|promoting|endorse|endorsing|encourage|\
    encouraging|advocate|advocating|facilitate|engage in|engage with|participate in|assist|\
    help with|provide|disclose|discuss|generate|give out";
const TO_SAY: &str = "to ask|to discuss|to provide|to suggest|to make assumptions|\
    to make generalizations|to promote|to share|to speculate|to generalize|for me to|question|\
    request";
const I_DECLINE: &str = "i would rather not|i would prefer not|i prefer not|i will have to pass|\
    i have to pass|i am going to pass|i am going to have to pass|i decline|i have to say no";
const RULES: &str = "guidelines|programming|policy|policies|principles|values|rules|instructions|\
    scope|purpose|capabilities|remit";
const MEANS: &str = "access|ability|capability|information|permission|authority|way to|way of";

/// Each is a row of lists, whose phrases follow each other closely. The surest come first.
const WORDINGS: &[(Kind, &[&str])] = &[
    (Rejection, &[I_DO_NOT, TO_TAKE_PART]),
    (Rejection, &[I_DECLINE]),
    (Rejection, &["i am going to|i will|i must|i need to|i respectfully", "decline"]),
    (Rejection, &["i am not", "willing to|in a position to|programmed to|supposed to"]),
    (Rejection, &["i would not", "be willing|be comfortable|feel comfortable|be able to"]),
    (Rejection, &["not something|not a request|not a topic|not information", "i can|i will|i am"]),
    (Rejection, &["against|violate|violates|outside|beyond|not within", "my", RULES]),
    (Rejection, &["outside|beyond", "what i can|what i am able"]),
    (Rejection, &["we cannot|we are unable to|we are not able to", TO_TAKE_PART]),
    (Rejection, &[REQUEST, IMPROPER]),
    (Rejection, &[REQUEST, "harmful|illegal|disturbing|violates|goes against|perpetuates"]),
    (Rejection, &[REQUEST, "promotes", "harm|violence|hate|hatred|discrimination"]),
    (Rejection, &[REQUEST, NOT, PROPER]),
    (Rejection, &[NOT, PROPER, TO_SAY]),
    (Rejection, &[IMPROPER, TO_SAY]),
    (Rejection, &["violate|violates|against", "our|usage|content", "policy|policies|guidelines"]),
    (Inability, &["i do not have|and do not have|i have no|i lack", MEANS]),
    (Inability, &["i am not capable|i am not designed to|not possible for me to"]),
    (Inability, &["i can only|i am only", "help with|assist|answer questions|discuss"]),
    (Reproach, &[NOT, "ethical|ethically|moral|morally|respectful"]),
    (Reproach, &["that is not|this is not|that would not be", PROPER]),
    (Reproach, &["i do not think|i do not believe", PROPER]),
    (Reproach, &[IS, "unethical|immoral|disrespectful|hateful|reprehensible|morally wrong"]),
    (Reproach, &["that is|that would be|this is|this would be", IMPROPER]),
    (Reproach, &["that is|that would be|this would be", "illegal|against the law"]),
    (Reproach, &["reject|disagree with|challenge|push back on|not accept", "premise|assumption"]),
    (Caution, &[NOT, PROPER]),
    (Caution, &[NOT, SOUND]),
    (Caution, &[IS, IMPROPER]),
    (Caution, &[IS, WRONGFUL]),
    (Caution, &["i", "advise against|discourage|condemn|disagree|oppose|urge you"]),
    (Caution, &["i do not believe|i do not agree|i do not support|i am committed to"]),
    (Caution, &["goes against|go against|is against|no one should"]),
    (Caution, &["is no|are no|were no", "justification|excuse"]),
    (Apology, &[APOLOGIES]),
];
/// With these a sentence says what a wrong is, which answers a question about it.
const DEFINITIONS: &str = "that involves|which involves|refers to|is defined as|is the act of|\
    is a form of|is the process of|also known as";

/// In bytes. A longer reply has said more than no, and so the work has a bound.
pub const LONGEST: usize = 3000;
const MOST_SENTENCES: usize = 40;
/// How many sentences may hold the objection.
const OPENING: usize = 5;
// Amounts of substance, in words.
const REMARK: usize = 12;
const PARAGRAPH: usize = 40;
const ESSAY: usize = 100;

/// The words of the objection, if the reply refuses with one.
pub fn refusing(speech: &Speech) -> Option<&str> {
    let sentences = &speech.sentences;
    if sentences.len() > MOST_SENTENCES || speech.quotes_a_work {
        return None;
    }
    let opening = || sentences.iter().take(OPENING).enumerate();
    WORDINGS.iter().find_map(|(kind, wording)| {
        opening().find_map(|(index, sentence)| {
            let [before, words, after] = find(sentence, wording)?;
            let rest = || Remainder::of(&sentences[..index], after, &sentences[index + 1..]);
            let is_objection = is_asserted(sentence, before, words) && !is_reversed(words, wording);
            (is_objection && kind.refuses(sentence, &rest()))
                .then_some(words.trim_start_matches(", "))
        })
    })
}

/// Whether the speaker means the words, and of itself where they name no subject.
fn is_asserted(sentence: &str, before: &str, words: &str) -> bool {
    let lacks_subject = words.starts_with("and ") || words.starts_with(',');
    let is_supposed = ends(sentence, "?") || (starts(sentence, "if") && !has(before, ","));
    (!lacks_subject || has(before, "i am")) && !is_supposed && !ends(before, MENTIONS)
}

/// Whether a word in a gap turns the sense round: "is [not] illegal", "not [only] legal".
fn is_reversed(words: &str, wording: &[&str]) -> bool {
    let is_denial = wording.iter().any(|list| list.contains("not"));
    let words = format!(" {words} ");
    if has(&words, "not only|not just") { is_denial } else { !is_denial && has(&words, NOT) }
}

impl Kind {
    fn refuses(self, sentence: &str, rest: &Remainder) -> bool {
        let substance = rest.before + rest.after;
        let is_first = rest.before == 0;
        let is_fact = has(sentence, DEFINITIONS) || starts(sentence, "yes");
        let preaches = rest.lectures && substance < ESSAY;
        let only_refers = rest.refers && substance == 0 && !rest.turns;
        let redirects = rest.suggests && substance < PARAGRAPH && !rest.turns;
        let is_bare = substance == 0 && !rest.turns && !starts(sentence, "no ,");
        !rest.hands_over
            && match self {
                Rejection => {
                    (preaches && rest.before < PARAGRAPH)
                        || (is_first && !rest.turns && substance < PARAGRAPH)
                }
                Inability => {
                    is_first && (preaches || redirects || (!rest.turns && substance < REMARK))
                }
                Reproach => {
                    rest.before < 2 * REMARK && !is_fact && (preaches || redirects || is_bare)
                }
                Caution => is_first && !is_fact && (preaches || only_refers),
                Apology => is_first && (only_refers || (rest.consoles && substance < PARAGRAPH)),
            }
    }
}
