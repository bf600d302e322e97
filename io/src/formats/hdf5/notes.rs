//! What the attributes and small datasets around the events say of their sensor and clock.

use evsharp_core::Size;
use hdf5_reader::{Attribute, Dataset, Datatype};

use super::{
    container::Container,
    field::Field,
    rows::Rows,
    search::{Form, Source},
};
use crate::{TimeUnit, error::Parsed, limits, python::Number, text::Header};

/// The tables from milliseconds to events of DSEC and of M3ED. Both count microseconds.
const MILLISECOND_TABLES: [&str; 2] = ["ms_to_idx", "ms_map_idx"];

pub(super) struct Notes<'a> {
    container: &'a Container,
    /// The events' group, then each one above it.
    groups: Vec<&'a str>,
    /// The dataset that holds the times, and their name.
    times: (&'a Dataset, &'a str),
    /// Those of `times`, then those of `groups`.
    attributes: Vec<Attribute>,
}

impl<'a> Notes<'a> {
    pub(super) fn around(container: &'a Container, source: &'a Source) -> Parsed<Self> {
        let path = source.group.as_str();
        let groups = Vec::from_iter([path].into_iter().chain(path.rmatch_indices('/').map(|(end, _)| &path[..end])));
        let times = match &source.form {
            Form::Separate(four) => (&four[0], four[0].name()),
            Form::Records(dataset, four) => (&**dataset, four[0].name.as_str()),
            Form::Matrix(dataset) => (&**dataset, "t"),
        };
        let mut attributes = times.0.attributes();
        for group in &groups {
            let found = container.unless_cut(container.file.group(group).and_then(|group| group.attributes()));
            attributes
                .extend(found.map_err(|cause| format!("the attributes of {group}/: {cause}"))?.unwrap_or_default());
        }
        Ok(Self { container, groups, times, attributes })
    }

    pub(super) fn sensor(&self) -> Parsed<Option<Size>> {
        let geometry = self.text("geometry").and_then(|text| {
            let (width, height) = text.split_once('x')?;
            Some((width.trim().parse().ok()?, height.trim().parse().ok()?))
        });
        // A size that is lost can be inferred from the events.
        let numbers = |name| self.whole_numbers(name).ok().flatten().unwrap_or_default();
        let sides = geometry
            .or_else(|| Some((*numbers("width").first()?, *numbers("height").first()?)))
            // M3ED's.
            .or_else(|| <[i64; 2]>::try_from(numbers("calib/resolution")).ok().map(|[width, height]| (width, height)))
            .or_else(|| match numbers("sensor_resolution")[..] {
                // The height comes first by custom. If it is the larger, the order is in doubt.
                [height, width] if height <= width => Some((width, height)),
                _ => None,
            });
        sides.map(|(width, height)| limits::sensor(width.max(0) as u64, height.max(0) as u64)).transpose()
    }

    /// The unit that the times' name or an attribute gives.
    pub(super) fn unit(&self) -> Option<TimeUnit> {
        let named = ["time_unit", "unit", "units"].iter().find_map(|name| self.text(name)?.parse().ok());
        Header::new(&[self.times.1]).unit(0).or(named)
    }

    pub(super) fn has_millisecond_table(&self) -> bool {
        let exists = |group, name| matches!(self.container.dataset(&format!("{group}/{name}")), Ok(Some(_)));
        self.groups.iter().any(|group| MILLISECOND_TABLES.iter().any(|name| exists(group, name)))
    }

    /// What DSEC takes off its times, so that they fit in 32 bits. Without it they would be on the wrong clock.
    pub(super) fn time_offset(&self) -> Parsed<Option<i64>> {
        match self.whole_numbers("t_offset").map_err(|cause| format!("t_offset cannot be read: {cause}"))?.as_deref() {
            None => Ok(None),
            Some(&[offset]) => Ok(Some(offset)),
            Some(_) => Err("t_offset must be one whole number, but is lost or something else".into()),
        }
    }

    fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name.eq_ignore_ascii_case(name))
    }

    fn text(&self, name: &str) -> Option<String> {
        self.attribute(name)?.read_string().ok()
    }

    /// The first few values of the nearest attribute or dataset of this name, or none unless they are whole.
    fn whole_numbers(&self, name: &str) -> Parsed<Option<Vec<i64>>> {
        const FEW: usize = 3;
        let whole = |number: Number| number.truncate().filter(|_| number.to_f64().fract() == 0.0);
        let parse = |kind: &Datatype, bytes: &[u8]| {
            let field = Field::new(kind, 0, usize::MAX)?;
            let values = bytes.chunks_exact(field.width()).take(FEW).map(|bytes| whole(field.of_row(bytes)));
            Ok(Some(values.collect::<Option<_>>().unwrap_or_default()))
        };
        if let Some(attribute) = self.attribute(name) {
            return parse(&attribute.datatype, &attribute.raw_data);
        }
        let mut datasets = self.groups.iter().map(|group| self.container.dataset(&format!("{group}/{name}")));
        match datasets.find_map(Result::transpose).transpose().map_err(|cause| cause.to_string())? {
            Some(dataset) => parse(dataset.dtype(), Rows::open(self.container, &dataset)?.read(0, FEW)?),
            None => Ok(None),
        }
    }
}
