//! Collects samples, and prints their medians as a Markdown table.

use std::collections::HashMap;

use crate::peers::Build;
use crate::workloads::median;

/// The samples of each row and column. Rows are to take theirs in turn, so that the machine's
/// changes of speed, which are larger than most differences, affect all alike.
#[derive(Default)]
pub struct Table {
    rows: Vec<String>,
    columns: Vec<String>,
    samples: HashMap<(String, String), Vec<f64>>,
}

impl Table {
    pub fn add(&mut self, row: &str, column: &str, sample: f64) {
        for (names, name) in [(&mut self.rows, row), (&mut self.columns, column)] {
            if !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        self.samples.entry((row.into(), column.into())).or_default().push(sample);
    }

    /// `ratios` are pairs of rows to compare. A row of this build is also compared with the same row
    /// of each other build.
    pub fn print(&self, title: &str, ratios: &[[String; 2]]) {
        let dashes = "--:|".repeat(self.columns.len());
        println!("\n| {title} | {} |\n|---|{dashes}", self.columns.join(" | "));
        for row in &self.rows {
            self.print_row(row, |column| Some(rounded(median(self.get(row, column)?.clone()))));
        }
        let beside = Build::all().into_iter().skip(1).flat_map(|other| {
            self.rows.iter().filter_map(move |row| {
                let way = row.strip_prefix(Build::THIS.name())?;
                Some([row.clone(), format!("{}{way}", other.name())])
            })
        });
        for [ours, theirs] in beside.chain(ratios.iter().cloned()) {
            if self.rows.contains(&ours) && self.rows.contains(&theirs) {
                self.print_row(&format!("{ours} / {theirs}"), |column| {
                    let pairs = self.get(&ours, column)?.iter().zip(self.get(&theirs, column)?);
                    let ratio = median(pairs.map(|(one, other)| one / other).collect());
                    ratio.is_finite().then(|| format!("{ratio:.2}"))
                });
            }
        }
    }

    fn get(&self, row: &str, column: &str) -> Option<&Vec<f64>> {
        self.samples.get(&(row.into(), column.into()))
    }

    fn print_row(&self, name: &str, cell: impl Fn(&str) -> Option<String>) {
        let cells = self.columns.iter().map(|column| cell(column).unwrap_or_default());
        println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
    }
}

fn rounded(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 20.0) + usize::from(value < 3.0))
}
