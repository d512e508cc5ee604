//! Signing in to Azure with a client certificate.

use super::sign_in::{ACCOUNT_KEY, signer, verified};
use crate::folder::Folder;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use p12_keystore::{
    Certificate, EncryptionAlgorithm, KeyStore, KeyStoreEntry, MacAlgorithm, PrivateKey,
    PrivateKeyChain,
};

const PASSWORD: &str = "swordfish";

/// A certificate for `key`, and a store of the two.
fn store(key: &rcgen::KeyPair) -> (Vec<u8>, KeyStore) {
    let certificate = rcgen::CertificateParams::default().self_signed(key);
    let der = certificate.unwrap().der().to_vec();
    let chain = [Certificate::from_der(&der).unwrap()];
    let entry = PrivateKeyChain::new(
        vec![1],
        PrivateKey::from_der(&key.serialize_der()).unwrap(),
        chain,
    );
    let mut store = KeyStore::new();
    store.add_entry("app", KeyStoreEntry::PrivateKeyChain(entry));
    (der, store)
}

/// With one round of hashing, since this build is not optimised.
fn export(store: &KeyStore, password: &str, cipher: EncryptionAlgorithm) -> Vec<u8> {
    let writer = store.writer(password).encryption_algorithm(cipher);
    let writer = writer.mac_algorithm(MacAlgorithm::HmacSha1);
    let writer = writer.encryption_iterations(1).mac_iterations(1);
    writer.write().unwrap()
}

fn sign_in(file: &[u8], arguments: &str, password: &str) -> String {
    let variables = format!(
        "ARM_TENANT_ID=tenant ARM_CLIENT_ID=app ARM_USE_AZUREAD=true ARM_CLIENT_CERTIFICATE_PASSWORD={password}"
    );
    signer("azurerm", arguments, &variables, |folder, _| {
        folder.write("app.pfx", file);
    })
}

#[test]
fn the_key_signs_an_assertion_that_names_its_certificate() {
    let (certificate, store) = store(&ACCOUNT_KEY);
    let modern = export(
        &store,
        PASSWORD,
        EncryptionAlgorithm::PbeWithHmacSha256AndAes256,
    );
    let legacy = export(
        &store,
        "",
        EncryptionAlgorithm::PbeWithShaAnd3KeyTripleDesCbc,
    );
    let inline = format!("client_certificate = {:?}", BASE64_STANDARD.encode(&legacy));
    let thumbprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, &certificate);
    for found in [
        sign_in(&modern, "client_certificate_path = \"app.pfx\"", PASSWORD),
        sign_in(&[], &inline, ""),
    ] {
        let [head, claims] = verified(found.strip_prefix("app:").expect(&found));
        assert_eq!(head["x5t"], BASE64_URL_SAFE_NO_PAD.encode(thumbprint));
        assert_eq!(claims["iss"], "app");
        assert_eq!(claims["sub"], "app");
        assert_eq!(
            claims["aud"],
            "https://login.berm.test/tenant/oauth2/v2.0/token"
        );
    }
}

#[test]
fn a_key_that_is_not_encrypted_signs_too() {
    let folder = Folder::new("");
    let certificate = rcgen::CertificateParams::default().self_signed(&*ACCOUNT_KEY);
    folder.write(
        "both.pem",
        certificate.unwrap().pem() + &ACCOUNT_KEY.serialize_pem(),
    );
    let line = "pkcs12 -export -in both.pem -passout pass: -keypbe NONE -certpbe NONE";
    let openssl = concat!(env!("BERM_TEST_TOOLS"), "/env/bin/openssl");
    let made = folder.program(openssl).args(line.split(' ')).output();
    let found = sign_in(
        &made.unwrap().stdout,
        "client_certificate_path = \"app.pfx\"",
        "",
    );
    let [_, claims] = verified(found.strip_prefix("app:").expect(&found));
    assert_eq!(claims["iss"], "app");
}

#[test]
fn a_certificate_that_cannot_be_used_says_why() {
    let cipher = EncryptionAlgorithm::PbeWithHmacSha256AndAes256;
    let good = export(&store(&ACCOUNT_KEY).1, PASSWORD, cipher);
    let elliptic = export(
        &store(&rcgen::KeyPair::generate().unwrap()).1,
        PASSWORD,
        cipher,
    );
    let empty = export(&KeyStore::new(), PASSWORD, cipher);
    for (file, password, expected) in [
        (
            &good[..],
            "swordfisher",
            "client_certificate_password is wrong",
        ),
        (&good[..100], PASSWORD, "no PKCS #12"),
        (&elliptic, PASSWORD, "no RSA key"),
        (&empty, PASSWORD, "no private key"),
    ] {
        let found = sign_in(file, "client_certificate_path = \"app.pfx\"", password);
        assert!(found.contains(expected), "{found}");
        assert!(!found.contains(PASSWORD), "{found}");
    }
}
