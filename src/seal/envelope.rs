//! A receipt as an in-toto statement in a DSSE envelope.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:git-dual:receipt:v1";
/// A reader of a statement must ignore the fields that it does not know.
const KNOWN_PARTS: [&str; 4] = ["/_type", "/subject/0/digest/gitTree", "/predicateType", "/predicate"];

/// A receipt, without its envelope.
pub type Fields = Map<String, Value>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Signature {
    /// The file that `ssh-keygen -Y sign` writes.
    sig: String,
}

impl Envelope {
    pub fn around(receipt: &Fields) -> Self {
        let payload = BASE64.encode(statement(receipt).to_string());
        Self { payload_type: PAYLOAD_TYPE.into(), payload, signatures: Vec::new() }
    }

    pub fn with_signature(mut self, signature: &[u8]) -> Self {
        self.signatures.push(Signature { sig: BASE64.encode(signature) });
        self
    }

    /// Whether its statement is about exactly this receipt. That says nothing of who signed it.
    pub fn holds(&self, receipt: &Fields) -> bool {
        let signed = serde_json::from_slice::<Value>(&self.payload());
        let expected = statement(receipt);
        let agrees = |signed: Value| KNOWN_PARTS.iter().all(|part| signed.pointer(part) == expected.pointer(part));
        self.payload_type == PAYLOAD_TYPE && signed.is_ok_and(agrees)
    }

    /// DSSE's pre-authentication encoding.
    pub fn signed_bytes(&self) -> Vec<u8> {
        let payload = self.payload();
        let header = format!("DSSEv1 {} {} {} ", self.payload_type.len(), self.payload_type, payload.len());
        [header.into_bytes(), payload].concat()
    }

    pub fn signatures(&self) -> impl Iterator<Item = Vec<u8>> {
        self.signatures.iter().filter_map(|signature| decode(&signature.sig))
    }

    fn payload(&self) -> Vec<u8> {
        decode(&self.payload).unwrap_or_default()
    }
}

/// DSSE has a verifier accept both alphabets.
fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=').replace('-', "+").replace('_', "/")).ok()
}

fn statement(receipt: &Fields) -> Value {
    json!({
        "_type": STATEMENT_TYPE,
        "subject": [{"name": receipt.get("package"), "digest": {"gitTree": receipt.get("tree")}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": receipt,
    })
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::URL_SAFE;

    use super::*;

    fn receipt() -> Fields {
        serde_json::from_value(json!({"package": "WP-1", "tree": "ab", "title": "??????>>>>>>"})).unwrap()
    }

    #[test]
    fn the_alphabet_for_urls_is_read() {
        let written = Envelope::around(&receipt());
        let rewritten = Envelope { payload: URL_SAFE.encode(written.payload()), ..written.clone() };
        assert_ne!(rewritten.payload, written.payload);
        assert_eq!(rewritten.signed_bytes(), written.signed_bytes());
    }

    #[test]
    fn an_unknown_field_of_the_statement_is_ignored() {
        let mut statement = statement(&receipt());
        statement["subject"][0]["digest"]["sha256"] = "cd".into();
        let envelope = Envelope { payload: BASE64.encode(statement.to_string()), ..Envelope::around(&receipt()) };
        assert!(envelope.holds(&receipt()));
    }
}
