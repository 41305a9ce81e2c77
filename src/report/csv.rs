//! CSV that a spreadsheet opens without running anything.

use super::Table;
use crate::support::text::inert;
use anyhow::Result;

pub fn render(table: &Table) -> Result<String> {
    let cell = |text: &String| {
        let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
            && !text.parse::<f64>().is_ok_and(f64::is_finite);
        format!("{}{}", if is_formula { "'" } else { "" }, inert(text))
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [&table.header].into_iter().chain(&table.rows) {
        writer.write_record(row.iter().map(cell))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
