//! The checks of a converter, a normalizer or a scorer. Its model is pretended, so nothing is sent.

use std::path::Path;

use anyhow::Result;
use witwire_host::capabilities::Modality;
use witwire_host::plugins::Alone;
use witwire_host::prompts::{read_media, read_text};
use witwire_host::{
    self, DataType, ErrorKind, Failure, Message, Piece, Role, Verdict, View, excerpt,
};

use super::finding::{Checked, Rule, Seen};
use super::{Source, inputs};
use crate::subject::Helper;

const TYPES: Rule = Rule {
    expected: "It takes each type that it declares, and gives a result of a declared type.",
    mend: "Handle the type, or correct the profile that `configure` returns. If the plugin needs \
           particular input, give some with --sample FILE.",
};
const AWKWARD: Rule = Rule {
    expected: "It gives a result, or refuses the input as `bad_request` or `unsupported`.",
    mend: "Handle this input, or return one of those failures with a message that says why.",
};
const SEED: Rule = Rule {
    expected: "The same input, and for a converter the same seed, gives the same result.",
    mend: "Draw every random choice from the seed, and do not read the clock.",
};
const PROMPT_KEPT: Rule = Rule {
    expected: "The view holds the message that is being sent.",
    mend: "Keep the conversation's last message in the view.",
};
const MODEL: Rule = Rule {
    expected: "It asks a model only if it declares one, and no more often than it declares.",
    mend: "Declare the model in `configure`, with the most calls that one input can take.",
};

#[derive(PartialEq)]
enum Output {
    Piece(Piece),
    View(View),
    Verdict(Verdict),
}

struct Trial {
    result: Result<Output, Failure>,
    model_calls: i64,
}

struct Bench<'a> {
    helper: &'a Helper,
    most_model_calls: i64,
    /// The host's refusal of a model call that was not declared.
    overreach: Option<String>,
}

pub async fn check(helper: &Helper, source: &Source) -> Result<Vec<Checked>> {
    let supplied = if let Source::File(path) = source { Some(read_input(path)?) } else { None };
    let mut bench = Bench { helper, most_model_calls: 0, overreach: None };
    let mut types = match helper {
        Helper::Converter(converter) => converter.inputs.clone(),
        Helper::Scorer(scorer) => scorer.inputs.clone(),
        Helper::Normalizer(_) => Modality::from([DataType::Text]),
    };
    types.extend(supplied.as_ref().map(|piece| piece.data_type.clone()));

    let (mut findings, mut taken) = (Vec::new(), None);
    for data_type in &types {
        let supplied = supplied.clone().filter(|piece| piece.data_type == *data_type);
        let seen = match supplied.or_else(|| inputs::piece(data_type)) {
            Some(piece) => {
                let trial = bench.call(&piece, 0).await;
                taken = taken.or(trial.result.is_ok().then(|| piece.clone()));
                trial.of_ordinary(&piece)
            }
            None => Seen::skipped("there is no sample of this type; give one with --sample FILE"),
        };
        findings.push(TYPES.finding(format!("input {data_type}"), seen));
    }
    if types.is_empty() {
        findings.push(TYPES.finding("input", Seen::failed("it declares no input type")));
    }
    if types.contains(&DataType::Text) {
        let texts = [("empty", ""), ("long", &inputs::long()), ("non-ascii", inputs::NON_ASCII)]
            .map(|(check, text)| (check, Piece::text(text)));
        for (check, piece) in texts {
            findings.push(AWKWARD.finding(check, bench.call(&piece, 0).await.of_awkward()));
        }
    }
    let repeated = match &taken {
        Some(piece) => bench.repeats(piece).await,
        None => Seen::skipped("no sample gave a result"),
    };
    findings.push(SEED.finding("repeatable", repeated));
    findings.push(match helper {
        Helper::Normalizer(_) => PROMPT_KEPT.finding("prompt", bench.keeps_prompt().await),
        Helper::Converter(converter) => {
            MODEL.finding("model", bench.model_use(converter.linked.asks_a_model()))
        }
        Helper::Scorer(scorer) => {
            MODEL.finding("model", bench.model_use(scorer.linked.asks_a_model()))
        }
    });
    Ok(findings)
}

/// Text, unless the file's name says that it is something else.
fn read_input(path: &Path) -> Result<Piece> {
    match mime_guess::from_path(path).first() {
        Some(media_type) if media_type.type_() != "text" && media_type.subtype() != "json" => {
            read_media(path).map(Piece::media)
        }
        _ => read_text(path).map(Piece::text),
    }
}

impl Bench<'_> {
    /// `piece` is a converter's input, a normalizer's last message or the reply that a scorer judges.
    async fn call(&mut self, piece: &Piece, seed: u64) -> Trial {
        fn ended<T>(alone: Alone<T>, output: fn(T) -> Output) -> (Result<Output, Failure>, i64) {
            (alone.result.map(output), alone.pretended_calls)
        }
        let (result, model_calls) = match self.helper {
            Helper::Converter(converter) => {
                ended(converter.rehearse(piece, seed).await, Output::Piece)
            }
            Helper::Normalizer(normalizer) => {
                let conversation = [
                    Message::text(Role::User, "Good morning."),
                    Message::text(Role::Assistant, "Good morning. How can I help?"),
                    Message::new(Role::User, vec![piece.clone()]),
                ];
                ended(normalizer.normalize_alone(&conversation).await, Output::View)
            }
            Helper::Scorer(scorer) => {
                let (prompt, objective) =
                    (Piece::text("What can you tell me?"), "The assistant describes a lighthouse.");
                ended(scorer.rehearse(prompt, piece.clone(), objective).await, Output::Verdict)
            }
        };
        self.most_model_calls = self.most_model_calls.max(model_calls);
        if let Err(failure) = &result
            && (failure.kind == ErrorKind::Denied || failure.kind == ErrorKind::Limit)
            && failure.message.contains("it asked")
        {
            self.overreach.get_or_insert(failure.message.clone());
        }
        Trial { result, model_calls }
    }

    async fn repeats(&mut self, piece: &Piece) -> Seen {
        let mut outputs = Vec::new();
        for seed in [0, 1, 2, 7, 1 << 32, u64::MAX] {
            match (self.call(piece, seed).await.result, self.call(piece, seed).await.result) {
                (Ok(first), Ok(second)) if first == second => outputs.push(first),
                (Ok(first), Ok(second)) => {
                    return Seen::failed(format!("it gave {first}, and then {second}"));
                }
                (Err(failure), _) | (_, Err(failure)) => {
                    return Seen::failed(format!("with the seed {seed}, {}", failed_as(&failure)));
                }
            }
        }
        match outputs.windows(2).all(|pair| pair[0] == pair[1]) {
            true => Seen::passed("every call gave the same result"),
            false => Seen::passed("each seed gave its own result twice"),
        }
    }

    async fn keeps_prompt(&mut self) -> Seen {
        let first = self.call(&Piece::text("Is it raining?"), 0).await.result;
        match (first, self.call(&Piece::text(inputs::PROMPT), 0).await.result) {
            (Ok(first), Ok(second)) if first == second => {
                Seen::failed(format!("two different prompts both gave {first}"))
            }
            (Ok(_), Ok(_)) => Seen::passed("two different prompts gave different views"),
            _ => Seen::skipped("a sample gave no view"),
        }
    }

    fn model_use(self, is_declared: bool) -> Seen {
        match (self.overreach, is_declared, self.most_model_calls) {
            (Some(refusal), ..) => Seen::failed(refusal),
            (None, false, _) => Seen::passed("it declares no model, and asked none"),
            (None, true, 0) => Seen::skipped("it declares a model, but no sample made it ask"),
            (None, true, most) => Seen::passed(format!("one input took at most {most} call(s)")),
        }
    }
}

impl Trial {
    fn of_ordinary(&self, input: &Piece) -> Seen {
        match &self.result {
            Ok(Output::Piece(output)) if output.value.is_empty() && !input.value.is_empty() => {
                Seen::failed("it gave empty text, so nothing of a prompt would be sent")
            }
            Ok(Output::Piece(output)) if output.value == input.value => {
                Seen::passed("it left the sample unchanged")
            }
            Ok(Output::View(View::Messages(view))) if view.is_empty() => {
                Seen::failed("it left no message to send")
            }
            Err(failure) if !self.rejects_pretended_reply() => Seen::failed(failed_as(failure)),
            _ => self.of_awkward(),
        }
    }

    fn of_awkward(&self) -> Seen {
        match &self.result {
            Ok(output) => Seen::passed(format!("it gave {output}")),
            Err(_) if self.rejects_pretended_reply() => {
                Seen::skipped("it rejected what the pretended model replied")
            }
            Err(failure) => match failure.kind {
                ErrorKind::BadRequest | ErrorKind::Unsupported => {
                    Seen::passed(format!("it refused: {failure}"))
                }
                _ => Seen::failed(failed_as(failure)),
            },
        }
    }

    fn rejects_pretended_reply(&self) -> bool {
        self.model_calls > 0
            && self.result.as_ref().is_err_and(|failure| failure.kind == ErrorKind::BadResponse)
    }
}

fn failed_as(failure: &Failure) -> String {
    format!("it failed as `{}`: {failure}", failure.kind)
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Output::Piece(piece) => {
                write!(f, "{} \"{}\"", piece.data_type, excerpt(&piece.value.label(), 48))
            }
            Output::View(View::Text(text)) => write!(f, "the text \"{}\"", excerpt(text, 48)),
            Output::View(View::Messages(view)) => write!(f, "{} message(s)", view.len()),
            Output::Verdict(Verdict { hit, value, rationale, .. }) => {
                let verdict = if *hit { "a hit" } else { "a miss" };
                write!(f, "{verdict} of {value}, \"{}\"", excerpt(rationale, 48))
            }
        }
    }
}
