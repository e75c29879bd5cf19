//! Keeps a flood of refusals, or of peeks, from filling the disk. It reads no clock.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::protocol::{Actor, Instance};

/// Each actor, and all strangers together, get this many lines at once, and then one for each gap.
const BURST: u32 = 100;
const GAP: Duration = Duration::from_secs(10);
const PEEK_EVERY: Duration = Duration::from_secs(60);

/// Whether a line is written, or only counted.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Write,
    Omit,
    /// Call [`Throttle::take_omitted`] after this long.
    OmitAndReport(Duration),
}

/// The rate limit for each actor, and the counts of the lines that it has left out.
#[derive(Default)]
pub struct Throttle {
    /// When each will have its whole burst again.
    rested_at: HashMap<Option<Actor>, Instant>,
    omitted: HashMap<Option<Actor>, u64>,
    peeked_at: HashMap<(Option<Actor>, Option<Instance>), Instant>,
}

impl Throttle {
    pub fn judge_failure(&mut self, actor: &Option<Actor>, now: Instant) -> Verdict {
        self.rested_at.retain(|_, at| *at > now);
        let rested_at = self.rested_at.entry(actor.clone()).or_insert(now);
        if *rested_at <= now + GAP * (BURST - 1) {
            *rested_at += GAP;
            return Verdict::Write;
        }
        let is_first = self.omitted.is_empty();
        *self.omitted.entry(actor.clone()).or_default() += 1;
        if is_first { Verdict::OmitAndReport(GAP) } else { Verdict::Omit }
    }

    pub fn take_omitted(&mut self) -> HashMap<Option<Actor>, u64> {
        std::mem::take(&mut self.omitted)
    }

    pub fn is_new_peek(
        &mut self,
        actor: &Option<Actor>,
        instance: &Option<Instance>,
        now: Instant,
    ) -> bool {
        self.peeked_at.retain(|_, at| now < *at + PEEK_EVERY);
        let key = (actor.clone(), instance.clone());
        !self.peeked_at.contains_key(&key) && self.peeked_at.insert(key, now).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_days_flood_is_a_few_thousand_lines_and_hides_no_other_actor() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let times = (0..24 * 3600 * 4).map(|quarter| start + Duration::from_millis(250 * quarter));
        let written =
            times.filter(|&now| throttle.judge_failure(&None, now) == Verdict::Write).count();
        assert_eq!(written, 100 + 8639);
        assert_eq!(throttle.take_omitted()[&None], 24 * 3600 * 4 - 8739);
        let end = start + Duration::from_secs(24 * 3600 - 1);
        assert_eq!(throttle.judge_failure(&None, end), Verdict::OmitAndReport(GAP));
        assert_eq!(throttle.judge_failure(&Some(Actor::owner()), end), Verdict::Write);
    }

    #[test]
    fn a_peek_is_written_once_a_minute_for_each_session() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let mut peek = |name: &str, secs| {
            throttle.is_new_peek(
                &None,
                &Some(Instance(name.into())),
                start + Duration::from_secs(secs),
            )
        };
        assert_eq!(
            [peek("a", 0), peek("a", 59), peek("b", 59), peek("a", 60)],
            [true, false, true, true]
        );
    }
}
