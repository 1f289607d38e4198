//! What stored runs come to: summaries, comparisons and gates. Nothing here sends anything.

mod breakdown;
mod calibration;
mod compare;
mod contrast;
mod gate;
mod grid;
mod labels;
mod rate;
mod subject;
mod summary;

pub use breakdown::{Breakdown, Slice};
pub use calibration::{Accuracy, Calibration};
pub use compare::{Comparison, Flip, RunPair, Shift, Tries};
pub use gate::{Check, Gate, Limit, Rules};
pub use grid::{Grid, GridCell};
pub use labels::{Label, MOST_SAMPLED, give_labels};
pub use rate::{AnyHit, Difference, Gap, Rate, Share};
pub use subject::Subject;
pub use summary::{ArmSummary, FidelityCounts, State, Summary, TokensByPurpose};
