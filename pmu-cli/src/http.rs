//! The HTTP client, for debuginfod and for recordings at a URL.

use std::{sync::Arc, time::Duration};

use ureq::{
    RequestBuilder,
    tls::{Certificate, TlsConfig},
    typestate::WithoutBody,
};

/// A request that trusts the system's certificates, and ends within `timeout`, body included.
pub fn get(url: &str, timeout: Duration) -> RequestBuilder<WithoutBody> {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots
        .iter()
        .map(|root| Certificate::from_der(root).to_owned());
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(roots.into())
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_global(Some(timeout));
    config.build().new_agent().get(url)
}
