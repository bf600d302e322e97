//! Tables as people, scripts and spreadsheets write them.

mod decimal;
mod digits;
mod header;
mod layout;
mod plain;
mod table;

pub(crate) use decimal::Decimal;
pub(crate) use header::Header;
pub(crate) use layout::{Line, Schema};
pub(crate) use table::{Row, Table};
