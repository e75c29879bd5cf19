//! Which servers' certificates are trusted.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::TlsConnector;

use crate::protocol::hinted;

/// `ca_file` is trusted instead of the system's authorities.
pub fn connector(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let trusted: Vec<_> = match ca_file {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read --ca-file {}", file.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    ensure!(
        !roots.is_empty(),
        hinted("no certificate authority to trust", "give one in PEM form with --ca-file")
    );
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config =
        config.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { usual, trusted }));
    Ok(Arc::new(config.with_no_client_auth()).into())
}

/// What to change, for a failure that trying again will not mend.
pub fn advice(error: &Error) -> Option<&'static str> {
    match error {
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::Other(_),
        ) => Some(
            "to trust a private CA or a self-signed server, give its certificate with --ca-file or BOXTERM_CA_FILE",
        ),
        Error::InvalidCertificate(_) => Some(
            "the server's --tls-cert must be current, and name this host in its subjectAltName",
        ),
        Error::InvalidMessage(_) => {
            Some("if the server has no --tls-cert, write ws:// in --server")
        }
        _ => None,
    }
}

/// The usual checks, but a server may also show the very certificate that is trusted. One from
/// `openssl req -x509` is marked as an authority, which the usual checks refuse in a server.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // Its dates are checked first, and have errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.iter().any(|trusted| trusted == shown) =>
            {
                verify_server_name(&shown.try_into()?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, cert, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, cert, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
