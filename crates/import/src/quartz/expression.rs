//! Quartz's parser lets some slips through, and gives them meanings that jobs have come to rely on.

const MONTHDAY: usize = 3;
const WEEKDAY: usize = 5;
const FIELDS_MAX: usize = 7;

/// The expression that Quartz really follows, or `None` if that is the one written.
pub(super) fn as_quartz_reads(expression: &str) -> Option<String> {
    let upper = expression.to_ascii_uppercase();
    let written: Vec<&str> = upper.split_whitespace().collect();
    let read: Vec<String> =
        written.iter().take(FIELDS_MAX).enumerate().map(|(at, field)| read_field(at, field)).collect();
    (read != written).then(|| read.join(" "))
}

fn read_field(position: usize, field: &str) -> String {
    let items: Vec<&str> = field.split(',').filter(|item| !item.is_empty()).map(read_item).collect();
    // `W` and `#` are switches for the whole field, and apply to its lowest value alone.
    let switch = items.iter().find_map(|item| match position {
        MONTHDAY => item.rfind('W').map(|at| &item[at..]),
        WEEKDAY => item.find('#').map(|at| &item[at..]),
        _ => None,
    });
    match switch {
        Some(switch) if items.len() > 1 => {
            format!("{}{switch}", items.iter().map(|item| first_value(item)).min().unwrap_or(0))
        }
        _ => items.join(","),
    }
}

fn read_item(item: &str) -> &str {
    let is_named = item.starts_with(|c: char| c.is_ascii_alphabetic()) && !item.starts_with('L');
    match item.split_once('/') {
        // A step after a name is ignored.
        Some((range, _)) if is_named => range,
        // With a step of 0, only the first value counts.
        Some(("", step)) if step.parse() == Ok(0) => "*",
        Some((range, step)) if step.parse() == Ok(0) => range.split('-').next().unwrap_or(range),
        // `C` once meant something, and is still accepted.
        None if !is_named => item.strip_suffix('C').unwrap_or(item),
        _ => item,
    }
}

fn first_value(item: &str) -> u32 {
    let value = item.split(['-', '/', '#']).next().unwrap_or(item);
    let weekday = || tickring_schedule::parse_weekday("cron", value).map_or(1, |day| day.to_sunday_one_offset() as u32);
    value.trim_end_matches('W').parse().unwrap_or_else(|_| weekday())
}
