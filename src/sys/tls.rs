//! How HTTPS servers are trusted. `git-dual-embed` includes this file too, so it uses nothing else of the library.

use std::sync::Arc;

use ureq::tls::{RootCerts, TlsConfig};

/// With the system's roots, since a company's proxy and its forge have their own.
pub fn config() -> TlsConfig {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[expect(deprecated, reason = "it lacks post-quantum ciphers, and the provider that has them needs a C library")]
    let tls = tls.unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    tls.build()
}
