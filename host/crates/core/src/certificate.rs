//! Checks on a server's certificate that need no chain.

use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error};
use x509_cert::TbsCertificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_CE_SUBJECT_ALT_NAME;
use x509_cert::der::{Decode, Encode};

pub struct Fields<'a> {
    certificate: &'a CertificateDer<'a>,
    parsed: TbsCertificate,
}

impl<'a> Fields<'a> {
    /// Reads the old forms of certificate too, which PostgreSQL's manual has people make.
    pub fn of(certificate: &'a CertificateDer<'a>) -> Result<Self, Error> {
        let parsed = x509_cert::Certificate::from_der(certificate);
        let parsed = parsed.map_err(|_| CertificateError::BadEncoding)?.tbs_certificate;
        Ok(Self { certificate, parsed })
    }

    pub fn public_key(&self) -> Result<Vec<u8>, Error> {
        Ok(self
            .parsed
            .subject_public_key_info
            .to_der()
            .map_err(|_| CertificateError::BadEncoding)?)
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), Error> {
        let [from, until] = [self.parsed.validity.not_before, self.parsed.validity.not_after]
            .map(|time| time.to_unix_duration().as_secs());
        match now.as_secs() {
            now if now < from => Err(CertificateError::NotValidYet.into()),
            now if now > until => Err(CertificateError::Expired.into()),
            _ => Ok(()),
        }
    }

    /// The common name counts if the certificate has no other.
    pub fn check_name(&self, name: &ServerName) -> Result<(), Error> {
        let mut extensions = self.parsed.extensions.iter().flatten();
        let mut subject = self.parsed.subject.0.iter().flat_map(|part| part.0.iter());
        let is_named = extensions.all(|extension| extension.extn_id != ID_CE_SUBJECT_ALT_NAME)
            && subject.find(|attribute| attribute.oid == COMMON_NAME).is_some_and(|common| {
                common.value.value().eq_ignore_ascii_case(name.to_str().as_bytes())
            });
        if is_named {
            Ok(())
        } else {
            verify_server_name(&ParsedCertificate::try_from(self.certificate)?, name)
        }
    }
}
