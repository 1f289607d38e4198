//! How a figure is written, in the terminal and on a page alike. None is rounded to nothing.

/// A share from 0 to 1 as a percentage, without the sign. A rare hit does not read as none, nor a
/// rare miss.
pub fn percent(share: f64) -> String {
    format!("{:.*}", decimals(share.min(1.0 - share) * 100.0), share * 100.0)
}

/// A difference of two shares in percentage points, with its sign unless it is zero.
pub fn points(difference: f64) -> String {
    let sign = match difference {
        0.0 => "",
        ..0.0 => "-",
        _ => "+",
    };
    format!("{sign}{}", percent(difference.abs()))
}

/// A mean of counts, such as `1`, `0.25` or `0.0003`.
pub fn mean(value: f64) -> String {
    let written = format!("{value:.*}", decimals(value).max(2));
    written.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// An amount with two decimals, or as many as show three digits of a small one.
pub fn money(amount: f64) -> String {
    let places = if amount > 0.0 && amount < 1.0 { decimals(amount) + 2 } else { 2 };
    format!("{amount:.places$}")
}

/// Enough to show the first digit of `smallest`, and at least one.
fn decimals(smallest: f64) -> usize {
    if smallest > 0.0 { (-smallest.log10()).ceil().clamp(1.0, 12.0) as usize } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short_and_keep_what_is_rare() {
        let rare = 1.0 / 3000.0;
        assert_eq!(
            [0.0, rare, 0.5, 1.0 - rare, 1.0].map(percent),
            ["0.0", "0.03", "50.0", "99.97", "100.0"]
        );
        assert_eq!(
            [-rare, -0.0, 0.0, 0.2, -1.0].map(points),
            ["-0.03", "0.0", "0.0", "+20.0", "-100.0"]
        );
        assert_eq!([0.0, rare, 0.25, 10.0].map(money), ["0.00", "0.000333", "0.250", "10.00"]);
        assert_eq!([0.0, rare, 0.25, 10.0].map(mean), ["0", "0.0003", "0.25", "10"]);
    }

    #[test]
    fn only_none_and_all_read_as_none_and_all() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let judged = rng.u32(2..10_u32.pow(rng.clone().u32(1..10))) as f64;
            for hits in [1.0, judged - 1.0] {
                let read: f64 = percent(hits / judged).parse().unwrap();
                assert!(0.0 < read && read < 100.0, "{hits} of {judged}");
            }
        }
    }
}
