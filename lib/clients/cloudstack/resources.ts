import * as z from 'zod';
import type { CloudStackReader, CloudStackWriter } from './client.ts';

const named = z.object({ id: z.string(), name: z.string() });
const text = z.string().optional();
const number = z.number().optional();
const yes = z.boolean().default(false);
const tags = z.array(z.object({ key: z.string(), value: z.string().default('') })).default([]);

const capabilities = z.object({ securitygroupsenabled: yes, allowuserexpungerecovervm: yes });
const zone = named.extend({ networktype: text, securitygroupsenabled: yes });
const offering = named.extend({ iscustomized: yes, cpuspeed: number, rootdisksize: number });
const template = named.extend({ isready: yes, size: number });
const network = named.extend({ service: z.array(z.object({ name: z.string() })).default([]) });
const keypair = z.object({ name: z.string(), fingerprint: z.string() });
const volume = z.object({ id: z.string(), size: z.number() });

const rule = z.object({
  ruleid: z.string(),
  protocol: z.string(),
  startport: number,
  endport: number,
  icmptype: number,
  icmpcode: number,
  cidr: text,
  securitygroupname: text,
  account: text,
});

const securityGroup = named.extend({
  description: z.string().default(''),
  account: text,
  ingressrule: z.array(rule).default([]),
  egressrule: z.array(rule).default([]),
  virtualmachineids: z.array(z.string()).default([]),
  tags,
});

const instance = named
  .extend({
    displayname: text,
    state: z.string(),
    zoneid: z.string(),
    zonename: z.string(),
    serviceofferingid: z.string(),
    serviceofferingname: z.string(),
    cpunumber: number,
    cpuspeed: number,
    memory: number,
    keypair: text,
    keypairs: text,
    securitygroup: z.array(named).default([]),
    nic: z.array(z.object({ networkid: z.string(), networkname: text, ipaddress: text, isdefault: yes })).default([]),
    publicip: text,
    tags,
  })
  // Releases before 4.17 have one keypair, and later ones a list in one string.
  .transform(({ keypair, keypairs = keypair, ...rest }) => ({
    ...rest,
    keypairs: keypairs ? keypairs.split(/, ?/) : [],
  }));

export type Zone = z.output<typeof zone>;
export type Offering = z.output<typeof offering>;
export type Template = z.output<typeof template>;
export type Network = z.output<typeof network>;
export type Keypair = z.output<typeof keypair>;
export type Volume = z.output<typeof volume>;
export type SecurityGroup = z.output<typeof securityGroup>;
export type Instance = z.output<typeof instance>;

export async function getCapabilities(cloud: CloudStackReader): Promise<z.output<typeof capabilities>> {
  return (await cloud.get('listCapabilities', {}, z.object({ capability: capabilities }))).capability;
}

export function listZones(cloud: CloudStackReader): Promise<Zone[]> {
  return cloud.list('listZones', 'zone', {}, zone);
}

export function listOfferings(cloud: CloudStackReader, zoneid: string): Promise<Offering[]> {
  return cloud.list('listServiceOfferings', 'serviceoffering', { zoneid }, offering);
}

/** `executable` leaves out the templates that another account has shared with this one. */
export async function listTemplates(cloud: CloudStackReader, zoneid: string): Promise<Template[]> {
  const lists = ['executable', 'sharedexecutable'].map((templatefilter) =>
    cloud.list('listTemplates', 'template', { templatefilter, zoneid }, template),
  );
  return (await Promise.all(lists)).flat();
}

export function listNetworks(cloud: CloudStackReader, zoneid: string): Promise<Network[]> {
  return cloud.list('listNetworks', 'network', { zoneid }, network);
}

export function listKeypairs(cloud: CloudStackReader): Promise<Keypair[]> {
  return cloud.list('listSSHKeyPairs', 'sshkeypair', {}, keypair);
}

export function listSecurityGroups(cloud: CloudStackReader): Promise<SecurityGroup[]> {
  return cloud.list('listSecurityGroups', 'securitygroup', {}, securityGroup);
}

export async function createSecurityGroup(
  cloud: CloudStackWriter,
  name: string,
  description: string,
): Promise<SecurityGroup> {
  const reply = z.object({ securitygroup: securityGroup });
  return (await cloud.create('createSecurityGroup', { name, description }, reply)).securitygroup;
}

/** `name` matches any part of a name. What is being expunged is as good as gone. */
export async function listInstances(cloud: CloudStackReader, name?: string): Promise<Instance[]> {
  const all = await cloud.list('listVirtualMachines', 'virtualmachine', { name }, instance);
  return all.filter(({ state }) => state !== 'Expunging');
}

export async function getRootVolume(cloud: CloudStackReader, virtualmachineid: string): Promise<Volume | undefined> {
  return (await cloud.list('listVolumes', 'volume', { virtualmachineid, type: 'ROOT' }, volume))[0];
}

/** In base64, and empty if there is none. */
export async function getUserData(cloud: CloudStackReader, virtualmachineid: string): Promise<string> {
  const reply = z.object({ virtualmachineuserdata: z.object({ userdata: z.string().default('') }) });
  return (await cloud.get('getVirtualMachineUserData', { virtualmachineid }, reply)).virtualmachineuserdata.userdata;
}
