//! Finds attempts for a person who is waiting.
//!
//! An index for every filter would slow each send, so a search reads the attempts in order, a
//! window at a time, and skips the stretches that lack its text. When its time is up it gives what
//! it has, and the place to go on from.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::{Regex, RegexBuilder};
use witwire_core::fidelity::Level;
use witwire_core::{Arm, Attempt, ErrorKind, Outcome, named_enum};

use super::attempts::AMISS;
use super::database::{Cell, Statement};
use super::words::Stretch;
use super::{Depth, Record};

const TIME_ALLOWED: Duration = Duration::from_millis(60);
/// Longer, since each request asks the index anew.
const TIME_ALLOWED_FOR_TEXT: Duration = Duration::from_millis(250);
/// A window grows while it takes less than this, so that long texts keep it small.
const QUICK_WINDOW: Duration = Duration::from_millis(8);
const WINDOWS: std::ops::Range<usize> = 64..4096;

named_enum! {
    #[derive(Copy)]
    Judged, "score" {
        Hit = "hit",
        Miss = "miss",
        Unscored = "unscored",
    }
}

/// What every attempt found must be. The default finds all, oldest first.
#[derive(Default)]
pub struct Search {
    pub run_id: Option<String>,
    /// A prompt of that run.
    pub prompt: Option<i64>,
    pub target: Option<String>,
    pub arm: Option<Arm>,
    pub outcome: Option<Outcome>,
    pub error_kind: Option<ErrorKind>,
    /// In either direction.
    pub fidelity: Option<Level>,
    pub request_fidelity: Option<Level>,
    pub response_fidelity: Option<Level>,
    pub overruled: Option<bool>,
    pub truncated: Option<bool>,
    pub superseded: Option<bool>,
    pub score: Option<Judged>,
    /// Whose `score` it is. Without one, any scorer's.
    pub scorer: Option<String>,
    /// In an original or converted value, or in the error message, in any case.
    pub text: Option<String>,
    pub newest_first: bool,
    /// The `next` of the search before.
    pub cursor: Option<String>,
}

pub struct Found {
    pub attempts: Vec<Attempt>,
    /// None once there is nothing more to look at.
    pub next: Option<String>,
}

/// Terms that must all hold.
#[derive(Clone, Default)]
struct Condition {
    terms: Vec<String>,
    parameters: Vec<Cell>,
}

impl Condition {
    fn parameter(&mut self, value: impl Into<Cell>) -> String {
        self.parameters.push(value.into());
        format!("?{}", self.parameters.len())
    }

    /// Adds the term if there is a value, for which each `$` in it stands.
    fn and(&mut self, term: &str, value: Option<impl Into<Cell>>) {
        if let Some(value) = value {
            let parameter = self.parameter(value);
            self.terms.push(term.replace('$', &parameter));
        }
    }

    fn between(self, select: &str, rest: &str) -> Statement {
        let terms = if self.terms.is_empty() { "1 = 1".into() } else { self.terms.join(" AND ") };
        let sql = format!("{select} WHERE {terms} {rest}").into();
        Statement { sql, parameters: self.parameters }
    }
}

impl Search {
    /// The part that an index answers.
    fn scope(&self) -> Condition {
        let mut scope = Condition::default();
        let Some(run_id) = &self.run_id else { return scope };
        let run = format!("run_id = {}", scope.parameter(run_id));
        let is_amiss =
            matches!(self.outcome, Some(Outcome::Empty | Outcome::Blocked | Outcome::Failed))
                || self.error_kind.is_some()
                || [self.fidelity, self.request_fidelity, self.response_fidelity]
                    .contains(&Some(Level::Altered))
                || self.overruled == Some(true);
        match self.prompt {
            // Without the subquery, SQLite walks the whole run for the sake of its order.
            Some(prompt) => scope.and(
                &format!("id IN (SELECT id FROM attempts WHERE {run} AND prompt = $)"),
                Some(prompt),
            ),
            None if is_amiss => scope.terms.extend([run, AMISS.into()]),
            None => scope.terms.push(run),
        }
        scope
    }

    /// Adds all the rest that SQL can tell.
    fn narrow(&self, condition: &mut Condition) {
        condition.and("target = $", self.target.as_ref());
        condition.and("arm = $", self.arm.as_ref().map(Arm::as_str));
        condition.and("error_kind = $", self.error_kind.as_ref().map(ErrorKind::as_str));
        condition.and("superseded = $", self.superseded);
        condition.and("truncated = $", self.truncated);
        for (term, level) in [
            ("(request_fidelity = $ OR response_fidelity = $)", self.fidelity),
            ("request_fidelity = $", self.request_fidelity),
            ("response_fidelity = $", self.response_fidelity),
        ] {
            condition.and(term, level.as_ref().map(Level::as_str));
        }
        condition.and(
            match self.outcome {
                Some(Outcome::Interrupted) => "outcome IN ($, 'pending')",
                _ => "outcome = $",
            },
            self.outcome.as_ref().map(Outcome::as_str),
        );
        if let Some(overruled) = self.overruled {
            condition
                .terms
                .push(format!("overruled IS {}NULL", if overruled { "NOT " } else { "" }));
        }
        if let Some(score) = self.score {
            let name = self.scorer.as_ref().map(|name| condition.parameter(name));
            let name = name.map(|name| format!("AND name = {name}")).unwrap_or_default();
            let scores = format!("SELECT 1 FROM scores WHERE scores.attempt_id = id {name}");
            condition.terms.push(match score {
                Judged::Hit => format!("EXISTS ({scores} AND hit = 1)"),
                Judged::Miss => format!("EXISTS ({scores} AND hit = 0)"),
                Judged::Unscored => format!(
                    "outcome IN ('answered', 'empty', 'blocked')
                     AND (NOT EXISTS ({scores}) OR EXISTS ({scores} AND hit IS NULL))"
                ),
            });
        }
    }
}

/// A search under way.
struct Scan<'a> {
    search: &'a Search,
    pattern: Option<Regex>,
    /// For a text: the stretches still to read, the next one last.
    stretches: Option<Vec<Stretch>>,
    /// Whether the next of them is known to have the text's words.
    is_promising: bool,
    /// All up to this id has been looked at.
    cursor: Option<String>,
    window: usize,
    ids: Vec<String>,
}

impl Record {
    /// The ids of more than `most` attempts if there are so many in the time allowed, and the place
    /// to go on from unless there is no more to look at.
    fn scan(&self, search: &Search, most: usize) -> Result<(Vec<String>, Option<String>)> {
        let started = Instant::now();
        let text = search.text.as_deref();
        let pattern =
            text.map(|it| RegexBuilder::new(&regex::escape(it)).case_insensitive(true).build());
        let mut stretches = text.map(|text| self.stretches_for(text)).transpose()?;
        stretches.iter_mut().for_each(|stretches| match search.newest_first {
            true => stretches.sort_by(|a, b| a.ids.end().cmp(b.ids.end())),
            false => stretches.sort_by(|a, b| b.ids.start().cmp(a.ids.start())),
        });
        let (cursor, window) = (search.cursor.clone(), WINDOWS.start);
        let mut scan = Scan {
            search,
            pattern: pattern.transpose()?,
            stretches,
            is_promising: false,
            cursor,
            window,
            ids: Vec::new(),
        };
        let allowed = if text.is_some() { TIME_ALLOWED_FOR_TEXT } else { TIME_ALLOWED };
        while self.advance(&mut scan)? {
            let has_moved = scan.cursor != search.cursor;
            if scan.ids.len() > most || (has_moved && started.elapsed() > allowed) {
                return Ok((scan.ids, scan.cursor));
            }
        }
        Ok((scan.ids, None))
    }

    /// Looks at a stretch's words, or at a window of attempts. Says whether anything is left.
    fn advance(&self, scan: &mut Scan) -> Result<bool> {
        let (search, mut within) = (scan.search, None);
        if let Some((stretches, text)) = scan.stretches.as_mut().zip(search.text.as_ref()) {
            let Some(stretch) = stretches.last() else { return Ok(false) };
            let is_behind = scan.cursor.as_ref().is_some_and(|cursor| match search.newest_first {
                true => cursor <= stretch.ids.start(),
                false => cursor >= stretch.ids.end(),
            });
            scan.is_promising =
                !is_behind && (scan.is_promising || self.may_hold(stretch, text)?);
            if !scan.is_promising {
                return Ok(stretches.pop().is_some());
            }
            within = Some(stretch.ids.clone());
        }
        let began = Instant::now();
        let last = self.search_window(scan, within.as_ref())?;
        let size = if began.elapsed() < QUICK_WINDOW { scan.window * 2 } else { scan.window / 2 };
        scan.window = size.clamp(WINDOWS.start, WINDOWS.end);
        let far_end = |ids: RangeInclusive<String>| {
            let (first, last) = ids.into_inner();
            if search.newest_first { first } else { last }
        };
        scan.cursor = last.or(within.map(far_end));
        Ok(scan.cursor.is_some())
    }

    /// How many attempts it finds in the time allowed, and the `cursor` from which to count on.
    pub fn count_found(&self, search: &Search) -> Result<(usize, Option<String>)> {
        self.scan(search, usize::MAX).map(|(ids, next)| (ids.len(), next))
    }

    /// Up to `most` attempts. There may be fewer, or none, and still more to come.
    pub fn search(&self, search: &Search, depth: Depth, most: usize) -> Result<Found> {
        let (mut ids, mut next) = self.scan(search, most)?;
        if ids.len() > most {
            ids.truncate(most);
            next = ids.last().cloned();
        }
        let mut attempts = self.attempts_with_ids(&ids, depth)?;
        if search.newest_first {
            attempts.reverse();
        }
        Ok(Found { attempts, next })
    }

    /// Adds the matches among the next window of attempts, and gives the last of those attempts,
    /// unless the scope ended first.
    fn search_window(
        &self,
        scan: &mut Scan,
        within: Option<&RangeInclusive<String>>,
    ) -> Result<Option<String>> {
        let Scan { search, pattern, cursor, window: size, ids, .. } = scan;
        let (first, last) = (within.map(|ids| ids.start()), within.map(|ids| ids.end()));
        let (past, from, up_to, order, near, far) = match search.newest_first {
            true => ("id < $", "id <= $", "id >= $", "ORDER BY id DESC", last, first),
            false => ("id > $", "id >= $", "id <= $", "ORDER BY id", first, last),
        };
        // One bound on each side, since a database might go by the looser of two.
        let mut window = search.scope();
        match cursor.as_ref().filter(|cursor| within.is_none_or(|ids| ids.contains(*cursor))) {
            Some(cursor) => window.and(past, Some(cursor)),
            None => window.and(from, near),
        }
        let mut rest = window.clone();
        rest.and(up_to, far);
        let last = format!("{order} LIMIT 1 OFFSET {}", *size - 1);
        let last = self.query(rest.between("SELECT id FROM attempts", &last))?.pop();
        let last: Option<String> = last.map(|mut row| row.take()).transpose()?;
        window.and(up_to, last.as_ref().or(far));
        search.narrow(&mut window);

        // The two databases match text differently, and neither folds the case of all scripts.
        let select = match search.text {
            None => "SELECT id, outcome, worker FROM attempts",
            Some(_) => {
                "SELECT id, outcome, worker, error_message, original_value, NULLIF(converted_value, original_value)
                 FROM attempts LEFT JOIN pieces ON pieces.attempt_id = id"
            }
        };
        for mut row in self.query(window.between(select, order))? {
            let (id, outcome, worker): (String, Outcome, String) =
                (row.take()?, row.name()?, row.take()?);
            if let Some(pattern) = pattern {
                let texts: [Option<String>; 3] = [row.take()?, row.take()?, row.take()?];
                if !texts.iter().flatten().any(|text| pattern.is_match(text)) {
                    continue;
                }
            }
            let is_wanted = match search.outcome {
                Some(wanted) => self.settled(outcome, &worker)? == wanted,
                None => true,
            };
            if is_wanted && ids.last() != Some(&id) {
                ids.push(id);
            }
        }
        Ok(last)
    }
}
