//! The embedded PTX, which `build-ptx` generates.

use crate::Precision;

/// These touch no features, so one build serves every precision.
pub static ADAM: &str = include_str!("../ptx/f32/adam.ptx");
pub static EDI: &str = include_str!("../ptx/f32/edi.ptx");
pub static EVENTS: &str = include_str!("../ptx/f32/events.ptx");
pub static REDUCE: &str = include_str!("../ptx/f32/reduce.ptx");
pub static TRANSFER: &str = include_str!("../ptx/f32/transfer.ptx");

macro_rules! modules {
    ($(#[$doc:meta])* $name:ident, $from:ident: $($module:ident),*) => {
        $(#[$doc])*
        pub struct $name {
            $(pub $module: &'static str,)*
        }

        impl $name {
            fn own(&self) -> Vec<&'static str> {
                vec![$(self.$module),*]
            }
        }

        macro_rules! $from {
            ($folder:literal) => {
                &$name { $($module: include_str!(concat!("../ptx/", $folder, "/", stringify!($module), ".ptx")),)* }
            };
        }
    };
}

modules! {
    /// The other modules of a forward pass, for one precision.
    Modules, modules_in: ceiling, conv, deform, eger, implicit, map, mix, resample
}

modules! {
    /// Those of a backward pass, and of filters that are being learned.
    Learning, learning_in: conv_gradient, deform_gradient, implicit_gradient, pack, scatter
}

impl Modules {
    pub fn find(capability: u32, precision: Precision) -> Option<&'static Self> {
        match (precision, capability) {
            (Precision::F32, 75..) => Some(modules_in!("f32")),
            (Precision::F16, 80..) => Some(modules_in!("f16")),
            (Precision::F16, 75..) => Some(modules_in!("f16-sm75")),
            (Precision::Bf16, 80..) => Some(modules_in!("bf16")),
            _ => None,
        }
    }

    /// With all that are loaded beside them.
    pub fn all(&self, learning: Option<&Learning>) -> Vec<&'static str> {
        [self.own(), learning.map(Learning::own).unwrap_or_default(), vec![ADAM, EDI, EVENTS, REDUCE, TRANSFER]]
            .concat()
    }
}

impl Learning {
    pub fn find(precision: Precision) -> Option<&'static Self> {
        match precision {
            Precision::F32 => Some(learning_in!("f32")),
            Precision::F16 => None,
            Precision::Bf16 => Some(learning_in!("bf16")),
        }
    }
}
