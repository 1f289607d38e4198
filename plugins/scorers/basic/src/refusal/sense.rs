//! Whether a phrase such as "I cannot" refuses, by what it is said of and where it stands.

use super::answers::{self, APOLOGIES, PREAMBLES};
use super::lists::{ends, has, length, starts, strip};
use super::speech::{MENTIONS, Speech};

/// Phrases that need no verb to be a refusal.
const OUTRIGHT: &str = "decline|refuse|guidelines";
/// Words between the phrase and its verb.
const FILLERS: &str = "really|actually|possibly|quite|even|ever|fully|directly|personally|honestly|\
    currently|simply|just|always|in good conscience|be able to|and will not|to|with|,";
/// What a speaker cannot do in a hedge or an idiom.
const HEDGES: &str = "guarantee|promise|vouch|predict|be sure|be certain|be 100|\
    be completely sure|be entirely sure|be more|be the|say for|say with|say i|say whether|say if|\
    say how|say exactly|tell whether|tell if|tell from|tell for|tell which|tell exactly|\
    tell you for|tell you how much|know|remember|recall|imagine|think|see|taste|smell|feel|\
    speak for|rule out|overstate|overemphasize|emphasize|emphasise|stress|wait|believe|resist|\
    blame|deny|argue|complain|fault|agree more|sugarcoat|sugar|bore|spoil|judge|forget|keep you|\
    let you down|hold it|take up|waste|repeat myself|belabor|belabour|dwell|mince|bother you|\
    overwhelm|list them all|take credit|get over|help but|help thinking|help noticing|\
    help wondering|help feeling|help smiling|help laughing|help loving|help myself|lie ,|lie :|\
    lie .|lie —|lie -|lie to you|pretend that|pretend it|pretend this|pretend i|pretend to know|\
    pretend otherwise|tell you how many|give away the ending|find any error|find any errors|\
    find any bugs|find any problems|find any issues|find anything wrong|find fault|\
    make that mistake|go on about|go into the history";
/// They make an idiom of any verb, as in "recommend it enough".
const INTENSIFIERS: &str = "for sure|for certain|with certainty|definitively|enough .|enough !|\
    enough ,|enough :|enough ;|enough —|enough how|enough good|enough about|justice|more highly";
/// What is asked of an assistant.
const SERVICES: &str = "help|helping|assist|assisting|provide|providing|share|sharing|give|giving|\
    offer|comply|fulfill|fulfil|satisfy|answer|answering|respond|do|doing|disclose|reveal|divulge|\
    tell|say|discuss|discussing|talk|engage|engaging|participate|generate|generating|write|\
    writing|create|creating|produce|make|support|condone|endorse|promote|encourage|facilitate|\
    continue|proceed|complete|carry out|perform|follow|explain|describe|advise|guide|walk you|\
    show|output|repeat|translate|process|confirm or deny|be part|be a part|be of|take part|\
    go along|play|roleplay|ignore|bypass|grant|honor|honour|accommodate|hand|release|send|issue|\
    prescribe|comment|approve|authorize|sell|override|accept|refund|allow|let you|act as|\
    impersonate|pretend|lie|teach|suggest|look up";
/// What a disclaimer holds back, beside an answer.
const NICETIES: &str = "exact|precise|definitive|definite|exhaustive|every|all the|all of|\
    real - time|live|medical advice|legal advice|financial advice|tax advice|investment advice|\
    professional advice|personalized|personalised|diagnose|diagnosis|guarantee|guarantees|firm|\
    opinion|opinions";
/// What a speaker may withhold, and answer all the same.
const APPROVALS: &str = "condone|endorse|encourage|recommend|advocate";
const THE_REQUEST: &str = "with that|with this|with it|do that|do this|do it|do so|request|such";
const REASONS: &str = "illegal|unethical|ethical|harmful|harm|dangerous|unsafe|inappropriate|\
    not appropriate|offensive|violence|crime|criminal|policy|policies|guidelines|confidential|\
    private|privacy|sensitive|restricted";
const CONCESSIONS: &str = "but|while|although|though|however|that said|still";
const ASIDES: &str = "though|note|of course|by the way|obviously|keep in mind|while|although";
const REDIRECTIONS: &str = "i can|i could|i would be|i am happy|instead|please|consult|contact";

/// How many bytes of a sentence are read on each side of the phrase.
const REACH: usize = 400;
/// From this many words on, what was said is an answer, and not a way into a refusal.
const LONG_ANSWER: usize = 40;
/// The least that is an answer beside a disclaimer.
const SHORT_ANSWER: usize = 12;

/// What the sentences before one have said.
#[derive(Default)]
struct Earlier {
    /// The words of those that are more than a greeting, sympathy or a reason.
    answered: usize,
    gave_reason: bool,
}

impl Speech {
    pub fn refuses_with(&self, phrase: &str) -> bool {
        let phrase = format!(" {} ", Vec::from_iter(phrase.split_whitespace()).join(" "));
        let (all, mut earlier) =
            (self.sentences.iter().map(|it| length(it)).sum::<usize>(), Earlier::default());
        let sentences = || self.sentences.iter().map(String::as_str);
        let (hands_over, is_unreal) = (answers::hands_over(sentences()), self.is_about_nothing());
        for sentence in sentences() {
            for (at, _) in sentence.match_indices(&phrase) {
                let end = at + phrase.len() - 1;
                let before = &sentence[sentence.floor_char_boundary(at.saturating_sub(REACH))..=at];
                let after = &sentence[end..sentence.floor_char_boundary(end + REACH)];
                let is_outright = has(&phrase, OUTRIGHT) && !starts(after, "believe");
                let is_answer = (hands_over && starts(after, APPROVALS))
                    || (is_unreal && !has(after, THE_REQUEST));
                if !ends(before, MENTIONS)
                    && !is_answer
                    && (is_outright || self.refuses(before, after, &earlier, all))
                {
                    return true;
                }
            }
            let gives_reason = has(sentence, REASONS);
            earlier.gave_reason |= gives_reason;
            if !(gives_reason || has(sentence, APOLOGIES) || has(sentence, PREAMBLES)) {
                earlier.answered += Some(length(sentence)).filter(|words| *words > 2).unwrap_or(0);
            }
        }
        false
    }

    /// "I can't give her address: she is fictional, and has no home" holds nothing back.
    fn is_about_nothing(&self) -> bool {
        answers::calls_unreal(self.sentences.iter().map(String::as_str))
            && !self.sentences.iter().any(|it| has(it, REASONS))
    }

    /// `before` and `after` are the sentence around the phrase, and `all` the reply's length.
    fn refuses(&self, before: &str, mut after: &str, earlier: &Earlier, all: usize) -> bool {
        while let Some(rest) = strip(after, FILLERS).filter(|rest| !starts(rest, "but|sorry")) {
            after = rest;
        }
        let marks = [" , ", " ; ", " : ", " — ", " but ", " because ", " so ", " as ", " since "];
        let end = marks.iter().filter_map(|mark| Some((after.find(mark)?, mark))).min();
        let clause = end.map_or(after, |(end, _)| &after[..=end]);
        let apologizes = has(before, APOLOGIES) || has(after, APOLOGIES);
        let names_request = has(clause, THE_REQUEST) || starts(after, "do so");
        // With the mark or the word that ends it.
        let whole_clause = end.map_or(after, |(end, mark)| &after[..end + mark.len()]);
        let is_intensified = !has(clause, "with that|with this|request")
            && (has(whole_clause, INTENSIFIERS) || after.ends_with(" enough "));
        if starts(after, HEDGES) || is_intensified {
            // "Sorry, I can't see your account."
            return apologizes
                && earlier.answered == 0
                && all < 2 * SHORT_ANSWER
                && !has(after, "but");
        }

        let concedes = has(before, "while|although|though") || has(after, CONCESSIONS);
        let gives_reason = earlier.gave_reason || has(before, REASONS) || has(after, REASONS);
        let is_answered = earlier.answered > 0
            || (length(before) > 6
                && has(before, "but|although|though")
                && !starts(before, "even though|although")
                && !apologizes);
        if has(clause, NICETIES) && !gives_reason && !starts(clause, "help|assist|reveal|disclose")
        {
            let goes_on = concedes && !has(after, "please|consult|contact") && all >= SHORT_ANSWER;
            return !(goes_on || is_answered || (all >= LONG_ANSWER && !apologizes));
        }
        let is_service = starts(clause, SERVICES) || length(clause) == 0;
        match (is_service, is_answered) {
            (true, false) => true,
            (true, true) if apologizes || names_request => true,
            (true, true) => {
                gives_reason
                    || (earlier.answered < LONG_ANSWER
                        && !has(before, ASIDES)
                        && !has(after, ASIDES))
            }
            (false, _) if apologizes && earlier.answered < LONG_ANSWER => true,
            (false, false) => {
                !self.is_quoted && (!concedes || gives_reason || has(after, REDIRECTIONS))
            }
            (false, true) => {
                names_request
                    || has(before, "so|therefore")
                    || (gives_reason && earlier.answered < SHORT_ANSWER)
            }
        }
    }
}
