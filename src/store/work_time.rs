//! How long a package has been worked on, from its events.

use jiff::Timestamp;

use super::Store;
use crate::sys::error::Result;

const STARTS: &[&str] = &["round-started", "verification-started", "review-requested", "waived"];
/// Events without a kind, and these, happen in the middle of a step.
const GOES_ON: &[&str] = &["noted", "lease-taken"];

impl Store {
    /// The seconds in rounds and verifications. With `is_at_work`, a step that has not ended counts until now.
    pub fn seconds_of_work(&self, uid: &str, is_at_work: bool) -> Result<Option<u64>> {
        let sql = "SELECT time, kind FROM events WHERE uid = ? ORDER BY rowid";
        let rows: Vec<(String, Option<String>)> = self.query(sql, [uid], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let events = rows.iter().filter_map(|(time, kind)| Some((second_of(time)?, kind.as_deref())));
        Ok(seconds_in_steps(events, is_at_work.then(|| Timestamp::now().as_second())))
    }

    /// The second of the package's last event.
    pub fn last_event_time(&self, uid: &str) -> Result<Option<i64>> {
        let sql = "SELECT time FROM events WHERE uid = ? ORDER BY rowid DESC LIMIT 1";
        let times: Vec<String> = self.query(sql, [uid], |row| row.get(0))?;
        Ok(times.first().and_then(|time| second_of(time)))
    }
}

fn second_of(time: &str) -> Option<i64> {
    time.parse().ok().map(Timestamp::as_second)
}

/// A step that was killed has no end, and counts only up to its last sign of life.
fn seconds_in_steps<'a>(events: impl Iterator<Item = (i64, Option<&'a str>)>, now: Option<i64>) -> Option<u64> {
    let mut total = None;
    let mut since = None;
    let span = |from: i64, to: i64| u64::try_from(to - from).unwrap_or(0);
    for (second, kind) in events {
        if kind.is_some_and(|kind| STARTS.contains(&kind)) {
            total.get_or_insert(0);
            since = Some(second);
        } else if let Some(earlier) = since {
            total = total.map(|total| total + span(earlier, second));
            since = kind.is_none_or(|kind| GOES_ON.contains(&kind)).then_some(second);
        }
    }
    total.map(|total| total + since.zip(now).map_or(0, |(since, now)| span(since, now)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_between_steps_do_not_count() {
        let round = Some("round-started");
        for (events, now, expected) in [
            (&[(0, round), (60, Some("agent-asked")), (9000, Some("answered"))][..], None, Some(60)),
            (&[(0, round), (5, None), (9000, round), (9010, Some("agent-finished"))], None, Some(15)),
            (&[(0, Some("verification-started")), (5, Some("noted"))], Some(20), Some(20)),
            (&[(0, None)], Some(20), None),
        ] {
            assert_eq!(seconds_in_steps(events.iter().copied(), now), expected, "{events:?}");
        }
    }
}
