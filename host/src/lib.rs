//! Event-based motion deblurring: a blurry frame and an event camera's events in, sharp frames at any instant out.
//!
//! ```
//! use evsharp::{Colour, Config, Deblurrer, Event, Method, Size, Span};
//!
//! let size = Size::new(346, 260);
//! let config = Config::new(size, size).colour(Colour::Grey);
//! // For the network, pass `Weights::bundled()` as the method.
//! let mut deblurrer = Deblurrer::new(Method::Edi { threshold: 0.3 }, config)?;
//!
//! let frame = vec![100_u8; size.area()];
//! let events = [Event { t: 5_000, x: 10, y: 0, brighter: true }];
//! let mut shot = deblurrer.expose(&frame, Span::new(0, 10_000), &events)?;
//!
//! let mut sharp = vec![0_u8; size.area()];
//! shot.render(Span::at(1_000), &mut sharp)?;
//! assert!(sharp[10] < 100);
//! shot.render(Span::at(9_000), &mut sharp)?;
//! assert!(sharp[10] > 100);
//! # Ok::<(), evsharp::Error>(())
//! ```

mod calibration;
mod config;
mod deblurrer;
mod device;
mod error;
mod pool;
mod shot;
mod weights;

pub use calibration::{Capture, OffsetSearch, busiest_frames, calibration_frames, estimate_threshold, gap_is_covered};
pub use config::{Config, Device, Precision};
pub use deblurrer::{Deblurrer, Method};
pub use device::{Compiled, Placement};
pub use error::{Error, Result};
pub use evsharp_core::{
    Colour, Error as EngineError, Event, Parameter, Parameters, Samples, SamplesMut, Size, Span, cpu::InstructionSet,
};
pub use evsharp_cuda::driver;
pub use evsharp_models::{ChannelOrder, san::San};
pub use shot::Shot;
pub use weights::{Weights, WeightsError};

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
