use std::collections::HashMap;

use evsharp_core::ops::Eger;

use super::{Array, Ball, Context};
use crate::Exposure;

pub fn eger(context: Context<'_>, op: Eger) -> Array {
    let mut counts = HashMap::new();
    for (n, Exposure { events, span, target }) in context.exposures(op.stream).iter().enumerate() {
        for event in events.iter().filter(|event| span.start <= event.t && event.t < span.end) {
            let bin = i128::from(event.t - span.start) * op.bins as i128 / i128::from(span.end - span.start);
            let part = if event.t < target.start {
                0
            } else if event.t < target.end {
                1
            } else {
                2
            };
            let channel = 6 * bin as usize + 2 * part + usize::from(event.brighter);
            *counts.entry([n, event.y.into(), event.x.into(), channel]).or_insert(0) += 1;
        }
    }
    Array::from_fn(op.stream.shape().with_channels(6 * op.bins), |at| {
        Ball::exact(counts.get(&at).copied().unwrap_or(0))
    })
}
