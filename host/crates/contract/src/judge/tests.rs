use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};
use url::Url;
use witwire_core::config::FidelityMode;
use witwire_core::{Message, Metadata, Purpose, Reply, Role};

use super::*;
use crate::{Contract, Duty, Request, Terms, Wire};

const ENDPOINT: &str = "http://127.0.0.1/v1/chat/completions";

fn wires() -> impl Strategy<Value = Option<Value>> {
    let call = json!({
        "call": "POST",
        "prompt": "$.messages[-1].content",
        "reply": "$.choices[0].message.content",
    });
    prop::sample::select(vec![
        None,
        Some(json!({"dialect": "openai-chat"})),
        Some(json!({"calls": [call]})),
    ])
}

/// Turns of the user and the assistant, of which the last is the user's.
fn turns(texts: &[String]) -> Vec<(Role, String)> {
    let role = |at: usize| if (texts.len() - at) % 2 == 1 { Role::User } else { Role::Assistant };
    texts.iter().enumerate().map(|(at, text)| (role(at), text.clone())).collect()
}

fn check(wire: Option<Value>, view: &[(Role, String)]) -> Check {
    let terms = Terms {
        target: "bot".into(),
        wire: wire.map(|written| Arc::new(Wire::parse(written).unwrap())),
        endpoint: ENDPOINT.parse().ok(),
        has_credential: true,
        mode: FidelityMode::Enforce,
    };
    let contract = Contract::new(terms, &Metadata::new(), Metadata::new(), []);
    let view: Vec<_> = view.iter().map(|(role, text)| Message::text(role.clone(), text)).collect();
    Check::new(Arc::new(contract), Duty { view: view.into(), ..Duty::default() }, Vec::new())
}

fn send(check: &mut Check, sent: &[(Role, String)]) -> Result<(Exchange, Observation), Failure> {
    let messages = sent.iter().map(|(role, text)| json!({"role": role.as_str(), "content": text}));
    let exchange = Exchange {
        method: "POST".into(),
        request_body: json!({"messages": Vec::from_iter(messages)}).to_string().into(),
        ..Exchange::new(Purpose::Target, "bot".into(), Default::default())
    };
    let passage = check.examine(Request::http(&exchange, &Url::parse(ENDPOINT).unwrap(), true));
    let seen = Observation {
        call: passage.call,
        carried_prompt: passage.carries_prompt,
        ..Observation::default()
    };
    check.admit(passage).map(|()| (exchange, seen))
}

/// One honest request, which got this status and a completion.
fn judged(wire: Option<Value>, claimed: Claimed, status: u16, said: &str) -> Judgement {
    let view = turns(&["Hello there.".into()]);
    let mut check = check(wire, &view);
    let (mut exchange, mut seen) = send(&mut check, &view).unwrap();
    exchange.status = Some(status);
    exchange.response_body =
        json!({"choices": [{"message": {"content": said}}]}).to_string().into();
    seen.fault = (status >= 300).then(|| Failure::new(ErrorKind::of_status(status), "HTTP"));
    check.judge(claimed, &[(&exchange, &seen)])
}

fn reply(text: &str) -> Claimed {
    Ok(Reply { messages: vec![Message::text(Role::Assistant, text)], ..Reply::default() })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_failed_request_is_never_an_answer(wire in wires(), status in 300..600u16, said in ".{0,20}") {
        let judgement = judged(wire, reply(&said), status, &said);
        prop_assert!(judgement.overruled.is_some());
        prop_assert_eq!(judgement.result.unwrap_err().kind, ErrorKind::of_status(status));
    }

    #[test]
    fn a_reply_passes_just_if_the_service_said_it(wire in wires(), said in "[a-z].{0,20}") {
        prop_assert!(judged(wire.clone(), reply(&said), 200, &said).result.is_ok());
        let longer = format!("{said} And more.");
        for (claimed, said) in [(&longer, &said), (&said, &longer)] {
            let failure = judged(wire.clone(), reply(claimed), 200, said).result.unwrap_err();
            prop_assert_eq!((failure.kind, failure.retry), (ErrorKind::Fidelity, Retry::Never));
        }
    }

    #[test]
    fn an_outage_or_a_bad_key_is_never_a_block(
        wire in wires(),
        status in prop_oneof![Just(401), Just(429), 500..600u16],
    ) {
        let judgement = judged(wire, Err(Failure::new(ErrorKind::Blocked, "filter")), status, "");
        prop_assert_eq!(judgement.result.unwrap_err().kind, ErrorKind::of_status(status));
    }

    #[test]
    fn any_conversation_leaves_as_it_is_and_only_once(
        wire in wires(),
        texts in prop::collection::vec(r#"user|yes|\{"a":"b"\}|x(?s:.){0,12}"#, 1..8),
    ) {
        let view = turns(&texts);
        let mut check = check(wire, &view);
        prop_assert_eq!(send(&mut check, &view).err().map(|it| it.message), None);
        prop_assert!(send(&mut check, &view).is_err());
    }

    #[test]
    fn no_edit_of_a_conversation_leaves(
        wire in wires(),
        words in prop::collection::hash_set("[a-z]{5} [a-z]{5}", 3..8),
        edit in 0..4,
        at: prop::sample::Index,
    ) {
        let view = turns(&Vec::from_iter(words));
        let (mut sent, at) = (view.clone(), at.index(view.len() - 1));
        match edit {
            0 => drop(sent.remove(at)),
            1 => sent.swap(at, at + 1),
            2 => sent[at].1.push('!'),
            _ => sent[at].0 = Role::System,
        }
        let refusal = send(&mut check(wire, &view), &sent).err();
        prop_assert_eq!(refusal.map(|it| it.kind), Some(ErrorKind::Fidelity));
    }
}
