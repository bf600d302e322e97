//! The embedded PTX, which `build-ptx` generates.

use crate::Precision;

/// These touch no features, so one build serves every precision.
pub static EDI: &str = include_str!("../ptx/f32/edi.ptx");
pub static EVENTS: &str = include_str!("../ptx/f32/events.ptx");
pub static TRANSFER: &str = include_str!("../ptx/f32/transfer.ptx");

macro_rules! modules {
    ($($module:ident),*) => {
        /// The other modules, for one precision.
        pub struct Modules {
            $(pub $module: &'static str,)*
        }

        impl Modules {
            pub fn all(&self) -> Vec<&'static str> {
                vec![$(self.$module,)* EDI, EVENTS, TRANSFER]
            }
        }

        macro_rules! folder {
            ($folder:literal) => {
                &Modules { $($module: include_str!(concat!("../ptx/", $folder, "/", stringify!($module), ".ptx")),)* }
            };
        }
    };
}

modules!(conv, deform, eger, implicit, map, mix, resample);

impl Modules {
    pub fn find(capability: u32, precision: Precision) -> Option<&'static Self> {
        match (precision, capability) {
            (Precision::F32, 75..) => Some(folder!("f32")),
            (Precision::F16, 80..) => Some(folder!("f16")),
            (Precision::F16, 75..) => Some(folder!("f16-sm75")),
            (Precision::Bf16, 80..) => Some(folder!("bf16")),
            _ => None,
        }
    }
}
