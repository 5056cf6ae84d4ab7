/// The entries of a file as `Properties.store` writes it: Latin-1, with one `key=value` on each line.
pub(crate) fn read_properties(bytes: &[u8]) -> Result<Vec<(String, String)>, String> {
    let lines = bytes.split(|byte| matches!(byte, b'\n' | b'\r'));
    lines.filter(|line| !matches!(line.first(), None | Some(b'#'))).map(read_entry).collect()
}

fn read_entry(line: &[u8]) -> Result<(String, String), String> {
    let unreadable = || "it is neither a serialised Java object nor a properties file".to_owned();
    let (mut key, mut units) = (None, Vec::new());
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'=' if key.is_none() => key = Some(String::from_utf16_lossy(&std::mem::take(&mut units))),
            b'\\' => units.push(match bytes.next().ok_or_else(unreadable)? {
                b'u' => {
                    let digits: String = bytes.by_ref().take(4).map(char::from).collect();
                    u16::from_str_radix(&digits, 16).map_err(|_| unreadable())?
                }
                b't' => 0x09,
                b'n' => 0x0a,
                b'f' => 0x0c,
                b'r' => 0x0d,
                other => other.into(),
            }),
            _ => units.push(byte.into()),
        }
    }
    Ok((key.ok_or_else(unreadable)?, String::from_utf16_lossy(&units)))
}
