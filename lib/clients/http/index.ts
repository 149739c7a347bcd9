export { checksum, publishedChecksum } from './checksums.ts';
export { HttpClient, type HttpRequest, type HttpResponse, jsonOrText } from './client.ts';
export { type Checksum, download, internet, openDownload, shownUrl, withProgress } from './download.ts';
export { TransportError, UntrustedCertificate } from './errors.ts';
export { RETRY_WINDOW_MS, Stalled } from './pace.ts';
export { type Dial, endpointOf, guestProxy, hostAndPort, openSocket, proxyFromEnv } from './socket.ts';
export type { Trust } from './tls.ts';
