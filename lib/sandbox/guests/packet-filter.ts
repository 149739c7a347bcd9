import { BlockList } from 'node:net';
import type { Hardware, PacketRule } from '../types.ts';

function isAmong(address: string, listed: readonly string[]): boolean {
  const list = new BlockList();
  for (const one of listed.filter((text) => /^[\d./-]+$/.test(text))) {
    const [first = '', second] = one.split(/[/-]/);
    if (one.includes('/')) list.addSubnet(first, Number(second));
    else list.addRange(first, second ?? first);
  }
  return list.check(address);
}

/** Whether the hypervisor lets a new TCP connection through to the machine's first NIC. */
export function passesFilter({ nics: [nic] }: Hardware, source: string, port: number): boolean {
  const matches = ({ ports, sources, except = [] }: PacketRule): boolean =>
    (ports?.some(([low = 0, high = low]) => low <= port && port <= high) ?? true) &&
    (!sources || (isAmong(source, sources) && !isAmong(source, except)));
  return nic?.filter?.find(matches)?.accepts ?? true;
}
