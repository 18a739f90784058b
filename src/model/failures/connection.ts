// Decides what it means when no answer came over a connection.
import type { Failure } from "./failure.js";

const NOT_LISTENING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|EMFILE|ENFILE|UND_ERR_CONNECT_TIMEOUT)$/;
const BROKEN = /^(ECONN|ETIMEDOUT|EPIPE|UND_ERR_)/;
const UNKNOWN_ISSUER =
  /^(DEPTH_ZERO_SELF_SIGNED_CERT|SELF_SIGNED_CERT_IN_CHAIN|UNABLE_TO_VERIFY_LEAF_SIGNATURE|UNABLE_TO_GET_ISSUER_CERT(_LOCALLY)?|CERT_UNTRUSTED)$/;
const INVALID_CERTIFICATE = /^(CERT_HAS_EXPIRED|CERT_NOT_YET_VALID|CERT_REVOKED|ERR_TLS_CERT_ALTNAME_INVALID)$/;

const UNKNOWN_ISSUER_WAY_OUT =
  "To trust it, set NODE_EXTRA_CA_CERTS to a PEM file with that certificate or its authority's, before Node starts.";
const INVALID_CERTIFICATE_WAY_OUT = "Check the certificate's dates, and that it names the host in the base URL.";

/** Whether an error with this code comes from a socket or its TLS handshake. */
export function isConnectionCode(code: string): boolean {
  return [NOT_LISTENING, BROKEN, UNKNOWN_ISSUER, INVALID_CERTIFICATE].some((codes) => codes.test(code));
}

export function connectionFailure(code: string, message: string): Failure {
  if (UNKNOWN_ISSUER.test(code)) return { kind: "untrusted", detail: message, wayOut: UNKNOWN_ISSUER_WAY_OUT };
  if (INVALID_CERTIFICATE.test(code))
    return { kind: "untrusted", detail: message, wayOut: INVALID_CERTIFICATE_WAY_OUT };
  const hint = code === "EMFILE" ? ". Too many files are open: raise `ulimit -n`, or lower the concurrency" : "";
  return { kind: NOT_LISTENING.test(code) ? "unreachable" : "transient", detail: message + hint };
}
