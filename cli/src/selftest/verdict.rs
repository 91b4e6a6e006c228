//! What a check returns.

/// A check's outcome: any error is a fault to report, and the other checks still run.
pub type Verdict = Result<(), Box<dyn std::error::Error>>;
