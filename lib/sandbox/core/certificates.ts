import { createPrivateKey, KeyObject, randomBytes, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';

/** A certificate and its private key, both in PEM, as node:tls takes them. */
export interface Identity {
  cert: string;
  key: string;
}

interface CertificateRequest {
  /** Such as `CN=admin, O=system:masters`. */
  subject: string;
  /** Signs it. Without one it signs itself. */
  issuer?: Identity;
  /** Host names and addresses. */
  names?: string[];
  authority?: boolean;
  notBefore?: Date;
  notAfter?: Date;
}

const DAY = 86_400_000;
const ECDSA = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const ALGORITHMS: Record<string, { name: string; hash?: string }> = {
  ec: ECDSA,
  ed25519: { name: 'Ed25519' },
  rsa: { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' },
};

async function signerOf(pem: string): Promise<{ key: webcrypto.CryptoKey; algorithm: { name: string } }> {
  // Talos labels its PKCS #8 keys in a way that OpenSSL does not know.
  const key = createPrivateKey(pem.replaceAll('ED25519 PRIVATE KEY', 'PRIVATE KEY'));
  const algorithm = ALGORITHMS[key.asymmetricKeyType ?? ''];
  if (!algorithm) throw new Error(`cannot sign with a key of type ${key.asymmetricKeyType}`);
  const der = key.export({ format: 'der', type: 'pkcs8' });
  return { key: await webcrypto.subtle.importKey('pkcs8', der, algorithm, false, ['sign']), algorithm };
}

/** Makes a P-256 key and a certificate for it, good for servers and clients alike. */
export async function makeCertificate(request: CertificateRequest): Promise<Identity> {
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const { subject, issuer, names = [], authority = false } = request;
  const keys = await webcrypto.subtle.generateKey(ECDSA, true, ['sign', 'verify']);
  const signer = issuer ? await signerOf(issuer.key) : { key: keys.privateKey, algorithm: ECDSA };
  const parent = issuer && new x509.X509Certificate(issuer.cert);
  const parentKeyId = parent?.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const { digitalSignature, keyCertSign } = x509.KeyUsageFlags;
  const alternatives = names.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(8).toString('hex')}`,
    subject,
    issuer: parent?.subjectName ?? subject,
    notBefore: request.notBefore ?? new Date(Date.now() - DAY),
    notAfter: request.notAfter ?? new Date(Date.now() + 3650 * DAY),
    publicKey: keys.publicKey,
    signingKey: signer.key,
    signingAlgorithm: signer.algorithm,
    extensions: [
      new x509.BasicConstraintsExtension(authority, undefined, true),
      new x509.KeyUsagesExtension(digitalSignature | (authority ? keyCertSign : 0), true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ...(parentKeyId ? [new x509.AuthorityKeyIdentifierExtension(parentKeyId)] : []),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(alternatives)] : []),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ format: 'pem', type: 'pkcs8' });
  return { cert: `${certificate.toString('pem')}\n`, key: key.toString() };
}

/** SHA-256, as pairs of upper-case digits with colons. */
export function fingerprintOf(cert: string): string {
  return new X509Certificate(cert).fingerprint256;
}
