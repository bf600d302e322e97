//! The deblurring methods of evsharp, as graphs.
