fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=../../proto/tickring/peer");
    tonic_prost_build::configure().compile_protos(&["../../proto/tickring/peer/v1/peer.proto"], &["../../proto"])
}
