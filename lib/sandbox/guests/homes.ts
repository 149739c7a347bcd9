import ipaddr from 'ipaddr.js';
import type { Table } from '../core/index.ts';
import type { Hardware, Nic } from '../types.ts';

const networkOf = ({ bridge = '', vlan }: Nic): string => (vlan ? `${bridge}.${vlan}` : bridge);

/** What a NIC's address hangs on: its static address's subnet, or else its MAC's lease. */
function addressingOf({ address, mac }: Nic): string {
  if (!address) return mac.toLowerCase();
  const family = address.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4;
  return `${family.networkAddressFromCIDR(address)}/${address.split('/')[1]}`;
}

/**
 * Nobody tells the sandbox how the site is wired, so it takes the first use for right. The network on which a NIC first
 * runs is its home, which has DHCP and a route to every other home. A subnet that is in use keeps the home that it has.
 */
export class Homes {
  constructor(private readonly networks: Table<string>) {}

  /** The hardware as the guest finds it, with each NIC that is not at home cut off. */
  wire(hardware: Hardware, running: Hardware[]): Hardware {
    const nics = hardware.nics.map((nic): Nic => {
      if (!nic.connected) return { ...nic, isolated: false };
      const isAtHome = !nic.isolated && this.homeOf(hardware, nic, running) === networkOf(nic);
      return isAtHome ? nic : { ...nic, connected: false, isolated: true };
    });
    return { ...hardware, nics };
  }

  private homeOf({ uuid }: Hardware, nic: Nic, running: Hardware[]): string {
    const addressing = addressingOf(nic);
    const homeFor = (machine: string): string | undefined => this.networks.get(`${machine} ${addressing}`);
    const known = homeFor(uuid);
    if (known !== undefined) return known;
    const neighbours = nic.address ? running.flatMap((other) => homeFor(other.uuid) ?? []) : [];
    const home = neighbours[0] ?? networkOf(nic);
    this.networks.set(`${uuid} ${addressing}`, home);
    return home;
  }
}
