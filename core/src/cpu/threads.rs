//! The fork-join interface through which a host lends its threads.

use core::ops::Range;

/// A source of parallelism.
pub trait Threads: Send + Sync {
    /// How many pieces of work can run at once.
    fn count(&self) -> usize;

    /// Runs both, perhaps at the same time, and returns when both are done.
    fn join(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send));
}

/// Everything on the calling thread.
pub(super) struct Serial;

impl Threads for Serial {
    fn count(&self) -> usize {
        1
    }

    fn join(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        first();
        second();
    }
}

/// Runs `work` on each item, on whichever thread is free.
pub(super) fn spread<T: Send>(threads: &dyn Threads, items: &mut [T], work: &(dyn Fn(&mut T) + Sync)) {
    if items.len() <= 1 {
        return items.iter_mut().for_each(work);
    }
    let (first, second) = items.split_at_mut(items.len() / 2);
    threads.join(&mut || spread(threads, first, work), &mut || spread(threads, second, work));
}

/// Runs `work` once for each of `workers`, each with an equal share of `scratch`.
pub(super) fn fork<T: Send>(
    threads: &dyn Threads,
    workers: Range<usize>,
    scratch: &mut [T],
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    if workers.len() <= 1 {
        return work(workers.start, scratch);
    }
    let (middle, share) = (workers.start + workers.len() / 2, scratch.len() / workers.len());
    let (first, second) = scratch.split_at_mut(workers.len() / 2 * share);
    threads.join(&mut || fork(threads, workers.start..middle, first, work), &mut || {
        fork(threads, middle..workers.end, second, work)
    });
}
