import { randomBytes } from 'node:crypto';
import type { Caller } from '../access/caller.ts';
import {
  decimal,
  type Field,
  type Format,
  flag,
  format,
  integer,
  matching,
  oneOf,
  type Properties,
  parseProperties,
  printProperties,
  required,
} from '../api/fields.ts';

const MODELS =
  'e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3';

const NIC: Format = {
  bare: 'model',
  expand: (key, value) => (MODELS.split(' ').includes(key) ? { model: key, macaddr: value } : undefined),
  fields: {
    model: required(oneOf(MODELS)),
    macaddr: format(/^[0-9a-f][02468ace](:[0-9a-f]{2}){5}$/i, 'value does not look like a valid unicast MAC address'),
    bridge: format(/^[-\w.]+$/, "invalid bridge '%s'"),
    tag: integer(1, 4094),
    trunks: matching(/^\d+(-\d+)?(;\d+(-\d+)?)*$/),
    mtu: integer(1, 65_520),
    queues: integer(0, 64),
    rate: decimal(0),
    firewall: flag,
    link_down: flag,
  },
};

export const nicField: Field = { type: 'string', properties: NIC };
export const isNic = (key: string): boolean => /^net\d+$/.test(key);
export const parseNic = (value: string): Properties => parseProperties(NIC, value);

const randomMac = (): string => `BC:24:11${randomBytes(3).toString('hex').toUpperCase().replace(/../g, ':$&')}`;

/** A NIC without a MAC gets a new one. */
export function printNic({ model, macaddr = randomMac(), ...options }: Record<string, string | undefined>): string {
  return printProperties(`${model}=${macaddr}`, options);
}

export function nicsOf(config: Properties): [key: string, nic: Properties][] {
  const keys = Object.keys(config).filter(isNic);
  return keys.sort((a, b) => Number(a.slice(3)) - Number(b.slice(3))).map((key) => [key, parseNic(config[key] ?? '')]);
}

/** A NIC with VLANs needs the grant for each of them, and none for the bridge itself. */
export function requireBridgeAccess(caller: Caller, { bridge, tag, trunks }: Properties): void {
  if (!bridge) return;
  const path = `/sdn/zones/localnetwork/${bridge}`;
  const vlans = [tag, ...(trunks?.split(/[;-]/) ?? [])].filter(Boolean);
  for (const where of vlans.length > 0 ? vlans.map((vlan) => `${path}/${vlan}`) : [path])
    caller.require(where, 'SDN.Use');
}
