//! `send`.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use witwire_host::prompts::read_media;
use witwire_host::{
    Attempt, Closed, Conversation, Message, Piece, Role, Secrets, Turn, seed_or_random,
};

use super::args::Send;
use super::input::text_or_stdin;
use super::terminal::tell;
use super::{Global, Held, show};

pub async fn send(global: &Global, args: Send) -> Result<Held> {
    let shaping = &args.shaping;
    let host = global.host(1, Secrets::Required).await?;
    let plan = Arc::new(host.plan(&shaping.recipe(&args.target)).await?);
    let (prepended, json) = (shaping.prepended()?, shaping.json_reply()?);
    let attached = args
        .attach
        .iter()
        .map(|path| read_media(path).map(Piece::media))
        .collect::<Result<Vec<_>>>()?;
    let may_lack_text = !attached.is_empty() || (args.close && args.conversation.is_some());
    let pieces: Vec<_> = text_or_stdin(args.text, may_lack_text)?
        .map(Piece::text)
        .into_iter()
        .chain(attached)
        .collect();

    let restore = |id: &String| {
        let missing = || format!("there is no memory yet, and so no conversation `{id}`");
        let record = global.open_record()?.with_context(missing)?;
        anyhow::Ok(Conversation::restore(id, &record, plan.clone())?)
    };
    let restored = args.conversation.as_ref().map(restore).transpose()?;
    if let (Some(conversation), []) = (&restored, &pieces[..]) {
        let Closed { attempt, failure } = conversation.close().await?;
        return print(global, &attempt).map(|()| failure.is_none());
    }
    let turn = Turn {
        prepended,
        seed: seed_or_random(shaping.seed),
        labels: shaping.labels.iter().cloned().collect(),
        objective: shaping.objective.clone(),
        ..json.apply(Message::new(Role::User, pieces)).into()
    };
    restored.as_ref().map_or_else(|| plan.check_first(&turn), |it| it.check(&turn))?;
    plan.doubts().for_each(|doubt| tell(&format!("warning: {doubt}")));

    let mut conversation = match restored {
        Some(conversation) => conversation,
        None => Conversation::start(&global.create_record()?, plan.clone()),
    };
    global.catch_signals()?;
    let (mut attempt, mut failure) = (conversation.send(turn).await?, None);
    if args.close {
        Closed { attempt, failure } = conversation.close().await?;
    }

    let results = attempt.response.iter().filter(|piece| piece.role == Role::SimulatedTool);
    let unchanged =
        attempt.request.iter().chain(results).all(|piece| piece.original == *piece.converted());
    if !plan.converters.links.is_empty() && unchanged && attempt.outcome.is_result() {
        tell("warning: the converter chain left the prompt unchanged");
    }
    print(global, &attempt)?;
    let verdicts = attempt.scores.iter().flat_map(|score| &score.verdict).count();
    Ok(attempt.outcome.is_result() && verdicts == plan.scorers.len() && failure.is_none())
}

fn print(global: &Global, attempt: &Attempt) -> Result<()> {
    attempt.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
    global.print(attempt, |attempt| show::attempt(attempt, false))
}
