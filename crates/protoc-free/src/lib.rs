//! Stands in for `tonic-prost-build`, with protox where that runs `protoc`.
//!
//! It offers what etcd-client's build script and our own call, and no more.

use std::error::Error;
use std::path::Path;

use proc_macro2::TokenStream;
use protox::prost_reflect::prost_types::FileDescriptorSet;
use quote::quote;
use tonic_build::CodeGenBuilder;

pub fn configure() -> Builder {
    Builder { server: true }
}

pub struct Builder {
    server: bool,
}

impl Builder {
    pub fn build_server(self, server: bool) -> Self {
        Self { server }
    }

    pub fn compile_protos<P: AsRef<Path>>(self, protos: &[P], includes: &[P]) -> Result<(), Box<dyn Error>> {
        Ok(self.compile_fds_with_config(protox::compile(protos, includes)?, prost_build::Config::new())?)
    }

    pub fn compile_fds_with_config(
        self,
        files: FileDescriptorSet,
        mut config: prost_build::Config,
    ) -> std::io::Result<()> {
        config.service_generator(Box::new(self)).compile_fds(files)
    }
}

impl prost_build::ServiceGenerator for Builder {
    fn generate(&mut self, service: prost_build::Service, output: &mut String) {
        let service = Service { methods: service.methods.iter().cloned().map(Method).collect(), service };
        let generator = CodeGenBuilder::new();
        let mut code = generator.generate_client(&service, "super");
        if self.server {
            code.extend(generator.generate_server(&service, "super"));
        }
        output.push_str(&prettyplease::unparse(&syn::parse2(code).expect("tonic generates valid Rust")));
    }
}

struct Service {
    service: prost_build::Service,
    methods: Vec<Method>,
}

impl tonic_build::Service for Service {
    type Comment = String;
    type Method = Method;

    fn name(&self) -> &str {
        &self.service.name
    }

    fn package(&self) -> &str {
        &self.service.package
    }

    fn identifier(&self) -> &str {
        &self.service.proto_name
    }

    fn methods(&self) -> &[Method] {
        &self.methods
    }

    fn comment(&self) -> &[String] {
        &self.service.comments.leading
    }
}

struct Method(prost_build::Method);

impl tonic_build::Method for Method {
    type Comment = String;

    fn name(&self) -> &str {
        &self.0.name
    }

    fn identifier(&self) -> &str {
        &self.0.proto_name
    }

    fn codec_path(&self) -> &str {
        "tonic_prost::ProstCodec"
    }

    fn client_streaming(&self) -> bool {
        self.0.client_streaming
    }

    fn server_streaming(&self) -> bool {
        self.0.server_streaming
    }

    fn comment(&self) -> &[String] {
        &self.0.comments.leading
    }

    fn request_response_name(&self, _: &str, _: bool) -> (TokenStream, TokenStream) {
        (type_path(&self.0.input_type), type_path(&self.0.output_type))
    }
}

/// Services are generated one module below their messages.
fn type_path(name: &str) -> TokenStream {
    let path: TokenStream = name.parse().expect("prost names a Rust type");
    if name == "()" || name.starts_with("::") { path } else { quote!(super::#path) }
}
