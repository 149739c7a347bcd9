import { BlockList, isIP } from 'node:net';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Takes an address or a name, also as a URL writes it. No name is looked up. */
export function isLoopback(host: string): boolean {
  const bare = host.replace(/^\[(.*)\]$/, '$1');
  return isIP(bare) ? LOOPBACK.check(bare, isIP(bare) === 6 ? 'ipv6' : 'ipv4') : bare.toLowerCase() === 'localhost';
}
