// The few messages of Talos and COSI that ichor reads. Only the fields' numbers reach the wire.
import protobuf from 'protobufjs/light.js';

const one = (id: number, type = 'string'): protobuf.IField => ({ id, type });
const many = (id: number, type: string): protobuf.IField => ({ id, type, rule: 'repeated' });

const FIELDS = {
  Time: { seconds: one(1, 'int64') },
  Query: { namespace: one(1), type: one(2), id: one(3), apiVersion: one(5, 'int32') },
  Metadata: { id: one(3), version: one(4), created: one(7, 'Time'), updated: one(8, 'Time') },
  Spec: { proto: one(1, 'bytes'), yaml: one(2) },
  Resource: { metadata: one(1, 'Metadata'), spec: one(2, 'Spec') },
  Found: { resource: one(1, 'Resource') },
  Events: { events: many(1, 'Found') },
  Text: { text: one(1) },
  Data: { bytes: one(2, 'bytes') },
  Entry: { error: one(7), name: one(9) },
  MembersQuery: { local: one(1, 'bool') },
  Member: { id: one(2, 'uint64'), hostname: one(3), peerUrls: many(4, 'string'), learner: one(6, 'bool') },
  Members: { members: many(3, 'Member') },
  MembersReply: { messages: many(1, 'Members') },
} satisfies Record<keyof Messages, Record<string, protobuf.IField>>;

/** As they are decoded: with defaults, with null for a message that is left out, and 64 bits in decimal. */
export interface Messages {
  Time: { seconds: string };
  Query: { namespace: string; type: string; id?: string; apiVersion?: number };
  Metadata: { id: string; version: string; created: Messages['Time'] | null; updated: Messages['Time'] | null };
  Spec: { proto: Uint8Array; yaml: string };
  Resource: { metadata: Messages['Metadata'] | null; spec: Messages['Spec'] | null };
  Found: { resource: Messages['Resource'] | null };
  Events: { events: Messages['Found'][] };
  Text: { text: string };
  Data: { bytes: Uint8Array };
  Entry: { error: string; name: string };
  MembersQuery: { local: boolean };
  Member: { id: string; hostname: string; peerUrls: string[]; learner: boolean };
  Members: { members: Messages['Member'][] };
  MembersReply: { messages: Messages['Members'][] };
}

const root = protobuf.Root.fromJSON({
  nested: Object.fromEntries(Object.entries(FIELDS).map(([name, fields]) => [name, { fields }])),
});

export function encode<Name extends keyof Messages>(name: Name, message: Messages[Name]): Uint8Array {
  return root.lookupType(name).encode(message).finish();
}

export function decode<Name extends keyof Messages>(name: Name, bytes: Uint8Array): Messages[Name] {
  const type = root.lookupType(name);
  return type.toObject(type.decode(bytes), { longs: String, defaults: true }) as Messages[Name];
}
