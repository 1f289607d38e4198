//! `send`.

use anyhow::{Context as _, Result};

use super::args::{Global, Send};
use super::input::{seed_or_random, text_or_stdin};
use super::terminal::tell;
use super::{Held, on_interrupt, show};
use crate::memory::{Journal, Memory};
use crate::model::{Arm, Attempt, Message, Piece, Role};
use crate::send::{self, Context, Conversation, Input, read_media};
use crate::wire::Secrets;

pub async fn send(global: &Global, args: Send) -> Result<Held> {
    let shaping = &args.shaping;
    let plan =
        shaping.recipe(&args.target).load(&global.loader(1, Secrets::Environment).await?).await?;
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

    let (mut conversation, mut memory) = (Conversation::default(), None);
    if let Some(id) = &args.conversation {
        let opened = Memory::open(&global.memory)?
            .with_context(|| format!("there is no memory yet, and so no conversation `{id}`"))?;
        let latest;
        (conversation, latest) = Conversation::restore(&opened, id, &plan.target)?;
        if pieces.is_empty() {
            let (earlier_warnings, context) =
                (latest.warnings.len(), Context::over(Journal::reopen(opened, latest), None));
            send::close(&plan.target, &conversation, &context).await?;
            let attempt = context.into_attempt();
            print(global, &attempt)?;
            return Ok(attempt.warnings.len() == earlier_warnings);
        }
        memory = Some(opened);
    }
    let input = Input {
        prepended,
        message: json.apply(Message::new(Role::User, pieces)),
        seed: seed_or_random(shaping.seed),
    };
    plan.check(plan.requirements(&conversation, &input, Arm::Converted))?;
    plan.doubts().for_each(|doubt| tell(&format!("warning: {doubt}")));

    let memory = memory.map_or_else(|| Memory::create(&global.memory), Ok)?;
    let mut attempt = conversation.next_attempt(&plan.target);
    (attempt.labels, attempt.objective) =
        (shaping.labels.iter().cloned().collect(), shaping.objective.clone());
    let context = Context::recorded(&memory, attempt, None);
    send::attempt(&plan, &conversation, input, &context, on_interrupt()?, |_| true).await?;
    let warnings = context.scope.journal.read(|attempt| attempt.warnings.len());
    if args.close {
        send::close(&plan.target, &conversation, &context).await?;
    }

    let attempt = context.into_attempt();
    let unchanged = attempt.request.iter().all(|piece| piece.original == *piece.converted());
    if !plan.converters.links.is_empty() && unchanged && attempt.outcome.is_result() {
        tell("warning: the converter chain left the prompt unchanged");
    }
    print(global, &attempt)?;
    let verdicts = attempt.scores.iter().flat_map(|score| &score.verdict).count();
    // A close that fails leaves a warning.
    Ok(attempt.outcome.is_result()
        && verdicts == plan.scorers.len()
        && attempt.warnings.len() == warnings)
}

fn print(global: &Global, attempt: &Attempt) -> Result<()> {
    attempt.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
    global.print(attempt, |attempt| show::attempt(attempt, false))
}
