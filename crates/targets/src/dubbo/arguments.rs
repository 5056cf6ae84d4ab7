//! The three arguments of a generic invocation.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tickring_model::template::Landing;
use tickring_model::{DubboTarget, Outcome};

use super::hessian::Writer;
use crate::attempt::fatal;
use crate::fill::Filler;

/// Writes the method's name, its types and its arguments, and returns where each ends.
pub(super) fn write_generic(
    target: &DubboTarget,
    filler: &mut Filler,
    out: &mut Writer,
) -> Result<[usize; 3], Outcome> {
    let args: Vec<Value> = serde_json::from_str(&filler.fill(&target.args, Landing::Json)?)
        .map_err(|error| fatal(format!("dubbo.args: {error}")))?;
    out.string(&target.method);
    let name_end = out.0.len();
    out.begin_array("[string", target.types.len());
    target.types.iter().for_each(|name| out.string(name));
    let types_end = out.0.len();
    out.begin_array("[object", args.len());
    for (index, (value, java_type)) in args.iter().zip(&target.types).enumerate() {
        write_as(value, java_type, out)
            .ok_or_else(|| fatal(format!("dubbo.args[{index}] does not fit {java_type}: {value}")))?;
    }
    Ok([name_end, types_end, out.0.len()])
}

/// A provider would cut a number down to its type without a word, so simple types are checked here. Text is taken for
/// a number or a boolean, since a placeholder always gives text.
fn write_as(value: &Value, java_type: &str, out: &mut Writer) -> Option<()> {
    let whole = || value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    let is_primitive = !java_type.contains(['.', '[']) && java_type.starts_with(char::is_lowercase);
    match java_type.strip_prefix("java.lang.").unwrap_or(java_type) {
        _ if value.is_null() && !is_primitive => out.json(value),
        "byte" | "Byte" => out.int(i8::try_from(whole()?).ok()?.into()),
        "short" | "Short" => out.int(i16::try_from(whole()?).ok()?.into()),
        "int" | "Integer" => out.int(whole()?.try_into().ok()?),
        "long" | "Long" => out.long(whole()?),
        "float" | "Float" | "double" | "Double" => {
            out.double(value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?);
        }
        "boolean" | "Boolean" => out.bool(value.as_bool().or_else(|| value.as_str()?.trim().parse().ok())?),
        "String" | "char" | "Character" => out.string(value.as_str()?),
        "java.math.BigDecimal" | "java.math.BigInteger" if value.is_number() => out.string(&value.to_string()),
        "byte[]" if value.is_string() => out.bytes(&STANDARD.decode(value.as_str()?).ok()?),
        "java.util.Map" if !value.is_object() => return None,
        "java.util.List" | "java.util.Set" | "java.util.Collection" if !value.is_array() => return None,
        _ => out.json(value),
    }
    Some(())
}
