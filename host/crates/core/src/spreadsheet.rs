//! Text in a cell of an exported CSV file.

/// In UTF-16 units, as Excel counts.
const LONGEST_CELL: usize = 32_767;

pub fn fits(cell: &str) -> bool {
    cell.len() <= LONGEST_CELL || cell.encode_utf16().count() <= LONGEST_CELL
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. One that
/// has apostrophes there already gets another, so that `unescape` can tell.
pub fn escape(cell: String) -> String {
    if is_formula(&cell) { format!("'{cell}") } else { cell }
}

pub fn unescape(cell: String) -> String {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).map(str::to_owned).unwrap_or(cell)
}

fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    cell.starts_with(['\t', '\r'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cell_comes_back_as_it_was_and_is_no_formula_meanwhile() {
        let mut rng = fastrand::Rng::with_seed(15);
        let letters = ['\'', '=', '-', ' ', '\t', 'a', '＠'];
        for _ in 0..2000 {
            let cell: String = (0..rng.usize(..5)).map(|_| letters[rng.usize(..7)]).collect();
            let escaped = escape(cell.clone());
            assert!(!escaped.trim_start().starts_with(['=', '-', '＠']), "{escaped:?}");
            assert_eq!(unescape(escaped), cell);
        }
        assert_eq!(escape("'Tis so".into()), "'Tis so");
    }
}
