//! The closed set of ops. Each file defines what one op computes and which shapes it accepts.

mod conv;
mod deform;
mod edi;
mod eger;
mod filter;
mod implicit;
mod map;
mod mix;
mod resample;

use alloc::{string::String, vec, vec::Vec};

pub use conv::{Conv, Source};
pub use deform::Deform;
pub use edi::{Edi, Interval};
pub use eger::Eger;
pub use filter::{Filter, FilterValues};
pub use implicit::{Implicit, Neighbour, Scale};
pub use map::{Binary, Map, Unary};
pub use mix::Mix;
pub use resample::{Resample, Taps};

use crate::{Error, Result, Shape};

/// An op's output shape, or what it needs that its inputs lack.
type Inferred = core::result::Result<Shape, String>;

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

            /// The shape of the result, for inputs of these shapes.
            pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape> {
                let inferred = match self {
                    $(Self::$op(op) => op.infer(inputs),)*
                };
                inferred.map_err(|needs| Error::Operands { op: self.name(), needs, shapes: inputs.to_vec() })
            }
        }
    };
}

ops!(Conv, Deform, Edi, Eger, Implicit, Map, Mix, Resample);

impl Op {
    /// The learned layers that the op reads.
    pub fn filters(&self) -> Vec<&Filter> {
        match self {
            Self::Conv(conv) => vec![&conv.filter],
            Self::Deform(deform) => deform.field.iter().chain([&deform.filter]).collect(),
            Self::Implicit(implicit) => [&implicit.geometry].into_iter().chain(&implicit.layers).collect(),
            Self::Edi(_) | Self::Eger(_) | Self::Map(_) | Self::Mix(_) | Self::Resample(_) => vec![],
        }
    }
}
