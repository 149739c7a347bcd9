import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { atEnd } from '../../support/cleanup.ts';

const startingWith = (hex, size) => Buffer.concat([Buffer.from(hex, 'hex')], size);

function emptyQcow2(virtualSize) {
  const file = startingWith('514649fb00000003', 196_640);
  file.writeBigUInt64BE(BigInt(virtualSize), 24);
  return file;
}

const iso = Buffer.alloc(358_400, 'talos');

/** Files of the sizes and kinds that were served while the recordings were made. */
export const FILES = {
  'talos.iso': iso,
  'talos.iso.gz': gzipSync(iso),
  'talos.iso.bz2': startingWith('425a68', 400),
  'talos.iso.xz': startingWith('fd377a585a00', 400),
  'talos.iso.zst': startingWith('28b52ffd', 333),
  'other.iso': Buffer.alloc(360_448, 'other'),
  'cloud.qcow2': emptyQcow2(2 ** 31),
  'disk.raw': Buffer.alloc(4 * 2 ** 20),
  'disk.raw.zst': startingWith('28b52ffd', 150),
  'page.html': Buffer.from('<html>not an image</html>\n'),
};

export const sha256 = (name) => createHash('sha256').update(FILES[name]).digest('hex');

/** Gives the server's origin. `/to?URL` redirects. */
export async function serveFiles(t) {
  const server = createServer(({ url }, response) => {
    const file = FILES[url.slice(1).split('?')[0]];
    if (url.startsWith('/to?')) response.writeHead(302, { location: url.slice(4) }).end();
    else if (!file) response.writeHead(404, 'File not found').end();
    else
      response
        .writeHead(200, { 'content-length': file.length, 'content-type': 'application/x-iso9660-image' })
        .end(file);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}
