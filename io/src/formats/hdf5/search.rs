//! Which of a file's datasets hold events.

use std::collections::{HashSet, VecDeque};

use hdf5_reader::{CompoundField, Dataset, Datatype, group::Group};

use super::container::Container;
use crate::text::Header;
use crate::{ReadOptions, error::Parsed, stream::columns::NAMES};

/// How many groups deep the search goes.
const DEPTH: usize = 6;
/// How many paths a message lists.
const LISTED: usize = 8;
/// What to ask a group for, besides [`NAMES`], when it cannot list its members because one of them is lost.
const USUAL_MEMBERS: [&str; 6] = ["CD", "davis", "events", "left", "prophesee", "right"];

/// One camera's events.
pub(super) struct Source {
    /// That of its dataset, or that of the group of its four.
    pub(super) path: String,
    /// The path of the group that holds its datasets, with no slash at the end: the root's is empty.
    pub(super) group: String,
    pub(super) form: Form,
}

/// Arrays of four are in the order t, x, y, p.
pub(super) enum Form {
    Separate(Box<[Dataset; 4]>),
    Records(Box<Dataset>, Box<[CompoundField; 4]>),
    Matrix(Box<Dataset>),
}

impl Source {
    /// Poses and calibrations have four columns too.
    fn is_doubtful(&self) -> bool {
        matches!(self.form, Form::Matrix(_)) && !self.path.to_lowercase().contains("event")
    }
}

/// The source that the options ask for, or else the first by name.
pub(super) fn choose(container: &Container, options: &ReadOptions, warnings: &mut Vec<String>) -> Parsed<Source> {
    let mut sources = walk(container, options, warnings)?;
    let is_wanted = |source: &Source| options.stream.as_ref().is_some_and(|part| source.path.contains(part));
    if !sources.iter().all(Source::is_doubtful) {
        let names_a_sure_one = sources.iter().any(|source| is_wanted(source) && !source.is_doubtful());
        sources.retain(|source| !source.is_doubtful() || (is_wanted(source) && !names_a_sure_one));
    }
    if sources.is_empty() {
        let usual = "it has no datasets called t, x, y and p, no table with those fields, and no N x 4 matrix";
        return Err(format!("no events were found: {}", warnings.first().map_or(usual, String::as_str)));
    }
    sources.sort_by(|a, b| a.path.cmp(&b.path));
    if let Some(part) = &options.stream {
        if !sources.iter().any(is_wanted) {
            return Err(format!("--stream {part} matches none of its events, which are in {}", list(&sources)));
        }
        sources.retain(is_wanted);
        // A whole path may be part of others too.
        if let Some(exact) = sources.iter().position(|source| source.path == *part || source.path[1..] == *part) {
            return Ok(sources.remove(exact));
        }
    }
    let first = sources.remove(0);
    if !sources.is_empty() {
        warnings.push(format!("the events of {} are read; --stream chooses {} instead", first.path, list(&sources)));
    }
    Ok(first)
}

fn list(sources: &[Source]) -> String {
    let paths = Vec::from_iter(sources.iter().take(LISTED).map(|source| source.path.as_str())).join(", ");
    if sources.len() > LISTED { format!("{paths} or {} more", sources.len() - LISTED) } else { paths }
}

fn walk(container: &Container, options: &ReadOptions, warnings: &mut Vec<String>) -> Parsed<Vec<Source>> {
    let root = container.file.root_group().map_err(|cause| cause.to_string())?;
    // Links can form loops.
    let mut seen = HashSet::from([root.address()]);
    let (mut waiting, mut sources) = (VecDeque::from([(String::new(), root, 0)]), Vec::new());
    while let Some((path, group, depth)) = waiting.pop_front() {
        let (groups, datasets) = group.members().unwrap_or_else(|cause| {
            if warnings.is_empty() {
                warnings.push(format!("some of the group {path}/ cannot be read ({cause})"));
            }
            usual_members(&group)
        });
        sources.extend(sources_in(&path, &datasets, options));
        for child in groups.into_iter().filter(|child| depth < DEPTH && seen.insert(child.address())) {
            waiting.push_back((format!("{path}/{}", child.name()), child, depth + 1));
        }
    }
    Ok(sources)
}

fn usual_members(group: &Group) -> (Vec<Group>, Vec<Dataset>) {
    let groups = USUAL_MEMBERS.iter().filter_map(|name| group.group(name).ok());
    let names = NAMES.into_iter().flatten().chain(&USUAL_MEMBERS);
    (groups.collect(), names.filter_map(|name| group.dataset(name).ok()).collect())
}

fn sources_in(group: &str, datasets: &[Dataset], options: &ReadOptions) -> Vec<Source> {
    let source = |path, form| Source { path, group: group.into(), form };
    // MATLAB has no vectors, only matrices of one column.
    let columns = Vec::from_iter(datasets.iter().filter(|dataset| matches!(dataset.shape(), [_] | [_, 1])));
    let separate = four_by_name(&columns, |dataset| dataset.name()).map(|four| Box::new(four.map(Dataset::clone)));
    let path = if group.is_empty() { "/" } else { group };
    let mut sources = Vec::from_iter(separate.map(|four| source(path.into(), Form::Separate(four))));
    for dataset in datasets {
        let form = match (dataset.dtype(), dataset.shape()) {
            (Datatype::Compound { fields, .. }, [_]) => four_by_name(fields, |field| &field.name)
                .map(|four| Form::Records(Box::new(dataset.clone()), Box::new(four))),
            (_, &[_, width]) if width == 4 || (width > 4 && options.columns.is_some()) => {
                Some(Form::Matrix(Box::new(dataset.clone())))
            }
            _ => None,
        };
        sources.extend(form.map(|form| source(format!("{group}/{}", dataset.name()), form)));
    }
    sources
}

/// Those that are called t, x, y and p, or else by the earliest of the other names for each.
fn four_by_name<T: Clone>(items: &[T], name: impl Fn(&T) -> &str) -> Option<[T; 4]> {
    let names = Header::new(&Vec::from_iter(items.iter().map(name)));
    let [t, x, y, p] = NAMES.map(|usual| names.find(usual).ok());
    Some([t?, x?, y?, p?].map(|index| items[index].clone()))
}
