//! Event-based motion deblurring.
