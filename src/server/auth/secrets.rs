//! The token and the TLS key that guard a TCP listener.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::os::paths::{ServerPaths, read_token};
use crate::os::random_hex;
use crate::server::config::Settings;

/// The given token, or else the server's own, which is made on first use.
pub fn token(given: Option<String>, settings: &Settings, paths: &ServerPaths) -> Result<String> {
    if let Some(token) = given {
        return Ok(token);
    }
    let own = paths.token();
    if settings.token_file.is_none() && !own.metadata().is_ok_and(|file| file.len() > 0) {
        let file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&own);
        let stored =
            file.and_then(|mut file| file.write_all((random_hex::<24>() + "\n").as_bytes()));
        stored.with_context(|| format!("cannot store a token in {}", own.display()))?;
    }
    read_token(settings.token_file.as_ref().unwrap_or(&own))
}

/// In hex.
pub fn sha256(token: &str) -> String {
    digest(&SHA256, token.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn tls_acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(cert)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read --tls-cert {}", cert.display()))?;
    ensure!(!chain.is_empty(), "--tls-cert {} holds no PEM certificate", cert.display());
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| {
        format!("cannot read a PEM private key from --tls-key {}", key.display())
    })?;
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()?
    .with_no_client_auth()
    .with_single_cert(chain, key);
    Ok(Arc::new(config.context("--tls-key does not go with --tls-cert")?).into())
}
