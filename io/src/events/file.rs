//! Events that are read from their file whenever they are asked for.

use std::{
    path::PathBuf,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use evsharp_core::{Event, Span};
use rayon::prelude::*;

use super::{
    index::{Index, Part},
    placement::Placement,
    sort,
};
use crate::{
    Error, Result, limits,
    stream::{Batch, Bookmark, Copier, Stream},
    survey::Survey,
};

pub(super) struct EventFile {
    path: PathBuf,
    index: Index,
    placement: Placement,
    /// Whether the survey found all times in order.
    is_sorted: bool,
    /// It opens a source for each thread. Without it, there is only ever one.
    copier: Option<Copier>,
    idle: Mutex<Vec<Source>>,
}

struct Source {
    stream: Stream,
    batch: Batch,
    /// The latest part that was read, since the next request usually begins in it.
    latest: Option<Bookmark>,
    events: Vec<Event>,
}

impl EventFile {
    pub(super) fn new(survey: Survey, placement: Placement) -> Self {
        let (index, is_sorted) = (Index::new(&survey, placement.unit), survey.times.steps_back == 0);
        let (path, copier) = (survey.stream.path().to_owned(), survey.stream.copier());
        Self { path, index, placement, is_sorted, copier, idle: Mutex::new(vec![Source::new(survey.stream)]) }
    }

    /// An estimate of the events within `span`, which reads nothing.
    pub(super) fn count(&self, span: Span) -> usize {
        self.index.during(span).map(|part| part.share(span)).sum::<f64>().ceil() as usize
    }

    /// Those within `span`, sorted by time, and with `shift` added to each.
    pub(super) fn during(&self, span: Span, shift: i64) -> Result<Vec<Event>> {
        let (parts, total) = (Vec::from_iter(self.index.during(span)), AtomicUsize::new(0));
        let read = |(run, own): (usize, &[&Part])| {
            // The first run's events are joined by the others'.
            let share = if run == 0 { &parts } else { own }.iter().map(|part| part.share(span) as usize).sum::<usize>();
            let mut events = Vec::with_capacity((share + Batch::EVENTS).min(limits::EVENTS_AT_ONCE));
            self.with_source(own[0].place, |source| {
                for part in own {
                    let found = span.select(source.read(part, self)?);
                    if total.fetch_add(found.len(), Ordering::Relaxed) + found.len() > limits::EVENTS_AT_ONCE {
                        let shown = Span::new(span.start.saturating_add(shift), span.end.saturating_add(shift));
                        let cause = format!("more events than the limit of {} at once", limits::EVENTS_AT_ONCE);
                        return Err(Error::new(&self.path, format!("{shown} us holds {cause}")));
                    }
                    events.extend(found.iter().map(|&event| Event { t: event.t + shift, ..event }));
                }
                Ok(events)
            })
        };
        let threads = if self.copier.is_some() { rayon::current_num_threads() } else { 1 };
        // The first part is usually at hand, so two are not worth a second thread.
        let length = parts.len().div_ceil(threads).max(2);
        let runs: Vec<_> = parts.par_chunks(length).enumerate().map(read).collect();
        let mut runs = runs.into_iter();
        let mut events = runs.next().transpose()?.unwrap_or_default();
        for run in runs {
            events.append(&mut run?);
        }
        if !self.is_sorted {
            sort(&mut events);
        }
        Ok(events)
    }

    /// `work` must not fork, since its thread could then take up another request while it holds the only source.
    fn with_source<T>(&self, first: Bookmark, work: impl FnOnce(&mut Source) -> Result<T>) -> Result<T> {
        let Some(copier) = &self.copier else { return work(&mut self.idle()[0]) };
        let found = {
            let mut idle = self.idle();
            let best = idle.iter().position(|source| source.latest == Some(first)).unwrap_or(0);
            (best < idle.len()).then(|| idle.remove(best))
        };
        let mut source = found.map_or_else(|| copier.open().map(Source::new), Ok)?;
        let outcome = work(&mut source);
        self.idle().push(source);
        outcome
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Source>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source {
    fn new(stream: Stream) -> Self {
        Self { stream, batch: Batch::default(), latest: None, events: Vec::new() }
    }

    fn read(&mut self, part: &Part, file: &EventFile) -> Result<&[Event]> {
        if self.latest.take() != Some(part.place) {
            self.stream.read(part.place, &mut self.batch)?;
            if self.batch.events.len() + self.batch.rows.len() < part.count {
                return Err(Error::new(&file.path, "the file changed while it was being read"));
            }
            file.placement.place(&mut self.batch, &mut self.events);
            if !file.is_sorted {
                sort(&mut self.events);
            }
        }
        self.latest = Some(part.place);
        Ok(&self.events)
    }
}
