//! The index by which a search for text skips most attempts.
//!
//! A full-text index of each attempt would slow every send, and could not find part of a word. So
//! the index has one entry for each stretch of about a thousand attempts: their distinct words. The
//! database's full-text index finds the stretches with words that begin as those of the search do.
//! The search's first word may be the end or the middle of one, and is looked for in the entry.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use anyhow::Result;
use bytes::Bytes;
use witwire_core::{Outcome, new_id};

use super::attempts::placeholders;
use super::database::{Cell, Row, Statement, sql};
use super::{Record, joints};

/// A stretch ends at whichever comes first.
const ATTEMPTS_IN_A_STRETCH: usize = 1000;
const BYTES_IN_A_STRETCH: usize = 4 << 20;
/// Few, since one attempt may be as large as a whole stretch.
const ATTEMPTS_IN_A_QUERY: usize = 50;
const LETTERS_IN_A_BEGINNING: usize = 8;
/// PostgreSQL indexes at most a megabyte. A longer list is replaced by this word, which every search
/// asks for too.
const LONGEST_LIST: usize = 400 << 10;
const TOO_MANY: &str = "toomanytolist";
/// More words narrow a search no further.
const MOST_ASKED: usize = 16;

/// In one case. Texts that match whatever their case become equal, and a part stays a part.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = text.chars().flat_map(char::to_lowercase);
    lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// Some are empty.
fn words(folded: &str) -> impl Iterator<Item = &str> {
    folded.split(|letter: char| !letter.is_alphanumeric())
}

fn beginning(word: &str) -> &str {
    word.char_indices().nth(LETTERS_IN_A_BEGINNING).map_or(word, |(end, _)| &word[..end])
}

/// Attempts that may hold a text.
pub(super) struct Stretch {
    /// None for those that are not indexed.
    id: Option<String>,
    pub ids: RangeInclusive<String>,
}

impl Record {
    /// Indexes the attempts that have ended, if there are enough for a stretch. Says whether it did.
    pub async fn index_stretch(&self) -> Result<bool> {
        self.index_at_least(ATTEMPTS_IN_A_STRETCH).await
    }

    /// Indexes all the attempts that have ended, in up to `most` stretches.
    pub async fn index_rest(&self, most: usize) -> Result<()> {
        for _ in 0..most {
            if !self.index_at_least(1).await? {
                break;
            }
        }
        Ok(())
    }

    async fn index_at_least(&self, fewest: usize) -> Result<bool> {
        let ended = self.ended_and_unindexed()?;
        if ended.len() < fewest {
            return Ok(false);
        }
        let (mut texts, mut bytes, mut read) = (Vec::new(), 0, 0);
        for ids in ended.chunks(ATTEMPTS_IN_A_QUERY) {
            let (list, parameters) =
                (placeholders(ids.len()), Vec::from_iter(ids.iter().map(Cell::from)));
            let query = format!(
                "SELECT original_value, NULLIF(converted_value, original_value) FROM pieces WHERE attempt_id IN ({list})
                 UNION ALL SELECT error_message, NULL FROM attempts WHERE id IN ({list})"
            );
            for mut row in self.query(Statement { sql: query.into(), parameters })? {
                let both: [Option<String>; 2] = [row.take()?, row.take()?];
                bytes += both.iter().flatten().map(String::len).sum::<usize>();
                texts.extend(both.iter().flatten().map(|text| folded(text)));
            }
            read += ids.len();
            if bytes >= BYTES_IN_A_STRETCH {
                break;
            }
        }
        let joints = joints::filter(texts.iter().map(|text| words(text)));
        let (id, (words, list)) = (new_id(), lists(&texts));
        drop(texts);
        let (ids, after) = (&ended[..read], |number| format!("?{}", read + number));
        let with_ids = |sql: String, more: Vec<Cell>| Statement {
            sql: sql.into(),
            parameters: ids.iter().map(Cell::from).chain(more).collect(),
        };
        let waiting = format!("FROM unindexed WHERE attempt_id IN ({})", placeholders(read));
        // Unless another process has got there first, or a delete has taken one of the attempts.
        let add = format!(
            "INSERT INTO stretches (id, first_id, last_id, words, joints) SELECT {}, {}, {}, {}, {}
             WHERE (SELECT COUNT(*) {waiting}) = {read}",
            after(1),
            after(2),
            after(3),
            after(4),
            after(5)
        );
        let mut statements =
            Vec::from_iter(self.0.database.dialect().lock_counters.map(|lock| sql!(lock)));
        statements.extend([
            with_ids(
                add,
                vec![
                    (&id).into(),
                    (&ids[0]).into(),
                    (&ids[read - 1]).into(),
                    words.into(),
                    Bytes::from(joints).into(),
                ],
            ),
            sql!(
                "INSERT INTO beginnings (stretch, list) SELECT id, ?2 FROM stretches WHERE id = ?1",
                &id,
                list
            ),
            with_ids(
                format!(
                    "DELETE {waiting} AND EXISTS (SELECT 1 FROM stretches WHERE id = {})",
                    after(1)
                ),
                vec![id.into()],
            ),
        ]);
        self.write(statements).await?;
        Ok(true)
    }

    /// The first of them, as many as a stretch takes. An attempt's texts do not change once it has ended.
    fn ended_and_unindexed(&self) -> Result<Vec<String>> {
        let (mut ended, mut after) = (Vec::new(), String::new());
        let page = format!(
            "SELECT attempt_id, (SELECT CASE WHEN outcome = 'pending' THEN worker END FROM attempts WHERE id = attempt_id)
             FROM unindexed WHERE attempt_id > ?1 ORDER BY attempt_id LIMIT {ATTEMPTS_IN_A_STRETCH}"
        );
        let mut outcomes = std::collections::HashMap::new();
        while ended.len() < ATTEMPTS_IN_A_STRETCH {
            let rows = self.query(sql!(page.clone(), &after))?;
            let is_last = rows.len() < ATTEMPTS_IN_A_STRETCH;
            for mut row in rows {
                after = row.take()?;
                let worker: Option<String> = row.take()?;
                if let Some(worker) = worker.as_ref().filter(|it| !outcomes.contains_key(*it)) {
                    outcomes.insert(worker.clone(), self.settled(Outcome::Pending, worker)?);
                }
                let is_live = worker.is_some_and(|it| outcomes.get(&it) == Some(&Outcome::Pending));
                ended.extend((!is_live).then(|| after.clone()));
            }
            if is_last {
                break;
            }
        }
        ended.truncate(ATTEMPTS_IN_A_STRETCH);
        Ok(ended)
    }

    /// Those that the full-text index offers for a text. They may overlap. `may_hold` says more.
    pub(super) fn stretches_for(&self, text: &str) -> Result<Vec<Stretch>> {
        let (text, dialect) = (folded(text), self.0.database.dialect());
        let begun = words(&text).skip(1).filter(|word| !word.is_empty()).take(MOST_ASKED);
        let begun: Vec<_> = begun.map(beginning).collect();
        let (mut condition, mut parameters) = (String::new(), Vec::new());
        if !begun.is_empty() {
            condition =
                format!("WHERE id IN (SELECT stretch FROM beginnings WHERE {})", dialect.matches);
            parameters.push((dialect.all_beginnings_or)(&begun, TOO_MANY).into());
        }
        // In one query, so that no attempt moves from the second part to the first unseen.
        let query = format!(
            "SELECT id, first_id, last_id FROM stretches {condition} UNION ALL SELECT NULL,
             (SELECT MIN(attempt_id) FROM unindexed), MAX(attempt_id) FROM unindexed"
        );
        let stretch = |mut row: Row| {
            let (id, first, last) = (row.take()?, row.take::<Option<_>>()?, row.take()?);
            Ok(first.zip(last).map(|(first, last)| Stretch { id, ids: first..=last }))
        };
        let rows = self.query(Statement { sql: query.into(), parameters })?;
        rows.into_iter().map(stretch).filter_map(Result::transpose).collect()
    }

    /// Whether the stretch has every word of the text, in pairs as there, the first and the last perhaps
    /// within others.
    pub(super) fn may_hold(&self, stretch: &Stretch, text: &str) -> Result<bool> {
        let Some(id) = &stretch.id else { return Ok(true) };
        let entry =
            self.query(sql!("SELECT words, joints FROM stretches WHERE id = ?1", id))?.pop();
        // A delete has dropped it, and its other attempts are not indexed again yet.
        let Some(mut entry) = entry else { return Ok(true) };
        Ok(holds(&entry.take::<String>()?, &entry.take::<Bytes>()?, text))
    }
}

/// The distinct words, each between spaces, and their distinct beginnings.
fn lists(folded: &[String]) -> (String, String) {
    let distinct: HashSet<_> = folded.iter().flat_map(|text| words(text)).collect();
    let distinct: Vec<_> = distinct.into_iter().filter(|word| !word.is_empty()).collect();
    let beginnings: BTreeSet<_> = distinct.iter().map(|word| beginning(word)).collect();
    let list = Some(Vec::from_iter(beginnings).join(" ")).filter(|it| it.len() <= LONGEST_LIST);
    (
        format!(" {} ", distinct.join(" ")),
        list.filter(|it| !it.is_empty()).unwrap_or(TOO_MANY.into()),
    )
}

fn holds(entry: &str, joints: &[u8], text: &str) -> bool {
    let text = folded(text);
    let words: Vec<_> = words(&text).collect();
    let edge = |is_inner: bool| if is_inner { " " } else { "" };
    joints::may_join(joints, &words)
        && words.iter().enumerate().filter(|(_, word)| !word.is_empty()).all(|(at, word)| {
            let wanted = format!("{}{word}{}", edge(at > 0), edge(at + 1 < words.len()));
            memchr::memmem::find(entry.as_bytes(), wanted.as_bytes()).is_some()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_holds_every_part_of_its_text_in_any_case() {
        let mut rng = fastrand::Rng::with_seed(4);
        let letters: Vec<_> = "aAkKKsSſßẞσςΣİıi̇é漢 -\0'7".chars().collect();
        for _ in 0..3000 {
            let text: Vec<_> =
                (0..rng.usize(1..30)).map(|_| letters[rng.usize(..letters.len())]).collect();
            let whole = [folded(&String::from_iter(&text))];
            let ((entry, list), joints) =
                (lists(&whole), joints::filter([words(&whole[0])].into_iter()));
            let start = rng.usize(..text.len());
            let other_case = |letter: &char| {
                let same =
                    regex::Regex::new(&format!("(?i){}", regex::escape(&letter.to_string())));
                *letters
                    .iter()
                    .rfind(|it| same.as_ref().unwrap().is_match(&it.to_string()))
                    .unwrap()
            };
            let part = text[start..].iter().take(rng.usize(1..16));
            let part: String = if start.is_multiple_of(10) {
                part.map(other_case).collect()
            } else {
                part.collect()
            };
            assert!(holds(&entry, &joints, &part), "{entry:?} lacks {part:?}");
            for word in words(&folded(&part)).skip(1) {
                assert!(list.split(' ').any(|it| it.starts_with(beginning(word))), "{list} {word}");
            }
        }
        let joints = joints::filter([words("where is order")].into_iter());
        for absent in ["here is older", "her is", "is where order"] {
            assert!(!holds(" where is order ", &joints, absent), "{absent}");
        }
    }
}
