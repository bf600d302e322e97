//! The closed set of ops. Each file defines what one op computes and which shapes it accepts.

mod adam;
mod conv;
mod conv_gradient;
mod deform;
mod deform_gradient;
mod edi;
mod eger;
mod excerpt;
mod filter;
mod implicit;
mod implicit_gradient;
mod map;
mod mix;
mod reduce;
mod resample;

use alloc::{string::String, vec, vec::Vec};

pub use adam::Adam;
pub use conv::{Conv, Source};
pub use conv_gradient::ConvGradient;
pub use deform::Deform;
pub use deform_gradient::DeformGradient;
pub use edi::{Edi, Interval};
pub use eger::Eger;
pub use excerpt::Excerpt;
pub use filter::{Filter, FilterValues, Positions};
pub use implicit::{Implicit, Neighbour, Scale};
pub use implicit_gradient::ImplicitGradient;
pub use map::{Binary, Map, Unary};
pub use mix::Mix;
pub use reduce::{Measure, Reduce};
pub use resample::{Resample, Taps};

use crate::{Error, Result, Shape};

/// An op's output shape, or what it needs that its inputs lack.
type Inferred = core::result::Result<Shape, String>;

/// The same for an op that may have several outputs.
type InferredAll = core::result::Result<Vec<Shape>, String>;

impl From<Shape> for Vec<Shape> {
    fn from(shape: Shape) -> Self {
        vec![shape]
    }
}

macro_rules! ops {
    ($($op:ident),*) => {
        /// What a node computes.
        #[derive(Clone, Debug, PartialEq)]
        #[allow(clippy::large_enum_variant, reason = "a graph has few nodes")]
        pub enum Op {
            $(#[doc = concat!("See [`", stringify!($op), "`].")] $op($op),)*
        }

        $(impl From<$op> for Op {
            fn from(op: $op) -> Self {
                Self::$op(op)
            }
        })*

        impl Op {
            /// The name of the op's type.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$op(_) => stringify!($op),)*
                }
            }

            /// The shapes of the results, for inputs of these shapes.
            pub fn output_shapes(&self, inputs: &[Shape]) -> Result<Vec<Shape>> {
                let inferred: InferredAll = match self {
                    $(Self::$op(op) => op.infer(inputs).map(Vec::from),)*
                };
                inferred.map_err(|needs| Error::Operands { op: self.name(), needs, shapes: inputs.to_vec() })
            }
        }
    };
}

ops!(
    Adam,
    Conv,
    ConvGradient,
    Deform,
    DeformGradient,
    Edi,
    Eger,
    Excerpt,
    Implicit,
    ImplicitGradient,
    Map,
    Mix,
    Reduce,
    Resample
);

macro_rules! filters {
    ($op:expr, $iter:ident, $($reference:tt)*) => {
        match $op {
            Op::Conv(Conv { filter, .. }) | Op::DeformGradient(DeformGradient { filter }) => vec![filter],
            Op::Deform(Deform { filter, field }) => field.$iter().chain([filter]).collect(),
            Op::Implicit(op) | Op::ImplicitGradient(ImplicitGradient(op)) => {
                [$($reference)* op.geometry].into_iter().chain(op.layers.$iter()).collect()
            }
            Op::Adam(_) | Op::ConvGradient(_) | Op::Edi(_) | Op::Eger(_) | Op::Excerpt(_) => vec![],
            Op::Map(_) | Op::Mix(_) | Op::Reduce(_) | Op::Resample(_) => vec![],
        }
    };
}

impl Op {
    /// The shape of the first result, for inputs of these shapes.
    pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape> {
        Ok(self.output_shapes(inputs)?[0])
    }

    /// Whether it reads its outputs, which must then be states, before it writes them.
    pub fn updates(&self) -> bool {
        matches!(self, Self::Adam(_))
    }

    /// The learned layers whose numbers the op reads.
    pub fn filters(&self) -> Vec<&Filter> {
        filters!(self, iter, &)
    }

    pub(crate) fn filters_mut(&mut self) -> Vec<&mut Filter> {
        filters!(self, iter_mut, &mut)
    }
}
