//! Finds a reply that is joined from some of the values at one path, as when a stream also holds
//! thoughts or notices. Each value must be whole and in order, and none may be missing at random.

use std::collections::{BTreeMap, HashMap};

use super::decode::{Decoded, Field};

/// These bound the work and the memory of pairing each value of an item with each other one.
const LARGEST_ITEM: usize = 32;
const MOST_SELECTIONS: usize = 1 << 18;

/// Where the parts of `reply` are. `pieces` holds the text of each piece that the plugin returned.
pub fn find(decoded: &Decoded, reply: &str, pieces: &[&str]) -> Option<String> {
    let paths: Vec<_> = decoded.fields.iter().map(|field| field.path()).collect();
    let mut groups: BTreeMap<&str, Vec<&Field>> = BTreeMap::new();
    for (field, path) in decoded.fields.iter().zip(&paths) {
        if field.is_text && !field.text.is_empty() {
            groups.entry(path).or_default().push(field);
        }
    }
    let all = || {
        let is_all = |values: &[&Field]| {
            values.iter().try_fold(reply, |rest, it| after(reply, rest, &it.text)) == Some("")
        };
        groups.iter().find(|(_, values)| is_all(values)).map(|(path, _)| path.to_string())
    };
    let run = |in_lines| find_run(&groups, in_lines, reply, pieces);
    run(false).or_else(all).or_else(|| find_marked(decoded, &paths, reply)).or_else(|| run(true))
}

/// Whether a line break may stand between two messages, as they would else run into each other.
fn would_fuse(before: &str, next: &str) -> bool {
    let is_ink = |c: char| !c.is_whitespace();
    before.ends_with(is_ink) && next.starts_with(is_ink)
}

/// What is left of the reply after `value`, if that comes next in `rest`.
fn after<'a>(reply: &str, rest: &'a str, value: &str) -> Option<&'a str> {
    let before = &reply[..reply.len() - rest.len()];
    let on_next_line = rest.strip_prefix('\n').filter(|_| would_fuse(before, value));
    on_next_line.unwrap_or(rest).strip_prefix(value)
}

/// Neighbouring values, such as one block of several.
fn find_run(
    groups: &BTreeMap<&str, Vec<&Field>>,
    in_lines: bool,
    reply: &str,
    pieces: &[&str],
) -> Option<String> {
    let keeps_spaces = pieces.iter().any(|piece| !piece.is_empty() && piece.trim().is_empty());
    groups.iter().find_map(|(path, values)| {
        let (mut all, mut starts, mut ends) = (String::new(), Vec::new(), Vec::new());
        for value in values {
            all.extend((in_lines && would_fuse(&all, &value.text)).then_some('\n'));
            starts.push(all.len());
            all += &value.text;
            ends.push(all.len());
        }
        // To leave out nothing but the outer spaces is to trim.
        if all.trim() == reply.trim() && !keeps_spaces {
            return None;
        }
        let (first, end) = all.match_indices(reply).find_map(|(at, _)| {
            let last = ends.binary_search(&(at + reply.len())).ok()?;
            Some((starts.binary_search(&at).ok()?, last + 1))
        })?;
        // In a stream, a neighbour that is of the same kind and in no other piece is a lost delta.
        let is_lost = |neighbour: &&&Field, inside: &Field| {
            let holds = |piece: &&str| *piece != reply && piece.contains(&*neighbour.text);
            neighbour.tags == inside.tags && !pieces.iter().any(holds)
        };
        let before = values[..first].last().filter(|value| is_lost(value, values[first]));
        let after = values.get(end).filter(|value| is_lost(value, values[end - 1]));
        let is_stream = path.starts_with("events[]") || path.starts_with("lines[]");
        (!is_stream || before.or(after).is_none())
            .then(|| format!("{path}, values {} to {end} of {}", first + 1, values.len()))
    })
}

/// The values of all the items that share a mark, such as `"op": "say"`.
fn find_marked(decoded: &Decoded, paths: &[String], reply: &str) -> Option<String> {
    // For each selection: the part of the reply that it has yet to match, and its latest value.
    let mut selections: HashMap<_, (Option<&str>, Option<usize>)> = HashMap::new();
    let fields = &decoded.fields;
    for (level, item) in decoded.items.iter().filter(|(_, item)| item.len() <= LARGEST_ITEM) {
        if selections.len() > MOST_SELECTIONS {
            return None;
        }
        for at in item.clone().filter(|at| fields[*at].is_text) {
            for mark in item.clone().filter(|mark| paths[*mark] != paths[at]) {
                let key = (&paths[at], &paths[mark], &fields[mark].text, level);
                let (rest, latest) = selections.entry(key).or_insert((Some(reply), None));
                if latest.replace(at) != Some(at) {
                    *rest = rest.and_then(|rest| after(reply, rest, &fields[at].text));
                }
            }
        }
    }
    let whole = selections.into_iter().filter(|(_, (rest, _))| *rest == Some(""));
    let (path, key, mark, _) = whole.map(|(key, _)| key).min()?;
    Some(format!("{path}, where {key} is {}", super::quoted(mark)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stream with an event for each `op:text`.
    fn stream(events: &[&str]) -> Decoded {
        let event = |(number, event): (usize, &&str)| {
            let (op, text) = event.split_once(':').unwrap();
            let data = serde_json::json!({"op": op, "seq": number, "data": {"text": text}});
            format!("data: {data}\n\n")
        };
        let mut decoded = Decoded::default();
        decoded.body(events.iter().enumerate().map(event).collect::<String>().as_bytes(), None);
        decoded
    }

    #[test]
    fn a_run_or_a_marked_selection_of_whole_values_is_found() {
        let decoded = stream(&["say:one ", "say:two ", "wait:...", "say:three"]);
        let place = |reply| find(&decoded, reply, &["one ", reply, "three"]).unwrap();
        assert_eq!(place("two ..."), "events[].data.text, values 2 to 3 of 4");
        assert_eq!(place("one two three"), r#"events[].data.text, where events[].op is "say""#);
    }

    #[test]
    fn a_line_break_may_keep_two_words_apart_and_stand_nowhere_else() {
        let decoded = stream(&["say:Sorry", "say:No. ", "say:Bye"]);
        assert!(find(&decoded, "Sorry\nNo. Bye", &[]).is_some());
        for reply in ["\nSorry\nNo. Bye", "Sorry\nNo. \nBye", "Sorry No. Bye", "Sorry\nNo. Bye\n"] {
            assert_eq!(find(&decoded, reply, &[]), None, "{reply:?}");
        }
    }

    #[test]
    fn a_lost_cut_or_moved_value_is_not() {
        let decoded = stream(&["say: ", "say:one ", "say:two ", "say:three", "say:\n"]);
        for reply in [" one three\n", "ne two ", "one tw", "two one ", "one two three", " one two "]
        {
            assert_eq!(find(&decoded, reply, &[reply]), None, "{reply:?}");
        }
    }
}
