//! A receipt as an in-toto statement in a DSSE envelope.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:git-dual:receipt:v1";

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
        self.payload_type == PAYLOAD_TYPE && signed.is_ok_and(|signed| signed == statement(receipt))
    }

    /// DSSE's pre-authentication encoding.
    pub fn signed_bytes(&self) -> Vec<u8> {
        let payload = self.payload();
        let header = format!("DSSEv1 {} {} {} ", self.payload_type.len(), self.payload_type, payload.len());
        [header.into_bytes(), payload].concat()
    }

    pub fn signatures(&self) -> impl Iterator<Item = Vec<u8>> {
        self.signatures.iter().filter_map(|signature| BASE64.decode(&signature.sig).ok())
    }

    fn payload(&self) -> Vec<u8> {
        BASE64.decode(&self.payload).unwrap_or_default()
    }
}

fn statement(receipt: &Fields) -> Value {
    json!({
        "_type": STATEMENT_TYPE,
        "subject": [{"name": receipt.get("package"), "digest": {"gitTree": receipt.get("tree")}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": receipt,
    })
}
