use tickring_schedule::{TimeZone, parse_zone};

/// Java's own three-letter ids (`ZoneId.SHORT_IDS`). Its CST is Chicago's, not China's.
const SHORT_IDS: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
    CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris \
    IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia NET=Asia/Yerevan \
    NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico PST=America/Los_Angeles \
    SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

#[derive(Clone)]
pub(super) struct Zone {
    pub name: String,
    pub rules: TimeZone,
}

impl Zone {
    pub fn from_java(id: &str) -> Result<Self, tickring_schedule::Error> {
        let long = || SHORT_IDS.split(' ').find_map(|pair| pair.strip_prefix(id)?.strip_prefix('='));
        let name = (id.len() == 3).then(long).flatten().unwrap_or(id);
        Ok(Self { name: name.to_owned(), rules: parse_zone(name)? })
    }
}
