import { randomBytes, randomUUID } from 'node:crypto';
import { GIB, NETWORKS, OFFERINGS, type Offering, TEMPLATES, ZONES } from './catalogue.ts';
import { groupNamed } from './groups.ts';
import { requestedKeys } from './keypairs.ts';
import { start, update } from './machine.ts';
import { ApiError, badParameter, type Request } from './request.ts';
import { type Instance, Job, sameName, type World } from './world.ts';

const LONGEST_USER_DATA = { GET: 4096, POST: 32_768 };

export function userDataOf(request: Request): string | undefined {
  const encoded = request.text('userdata');
  if (encoded === undefined) return undefined;
  if (!/^[A-Za-z\d+/]*={0,2}$/.test(encoded)) throw badParameter('User data is not base64 encoded');
  if (encoded === '') throw badParameter('User data is too short');
  if (request.method === 'GET' && encoded.length >= LONGEST_USER_DATA.GET) {
    throw badParameter('User data is too long for an http GET request');
  }
  if (encoded.length <= LONGEST_USER_DATA.POST) return encoded;
  throw badParameter(`User data has exceeded configurable max length : ${LONGEST_USER_DATA.POST}`);
}

export function sizeOf(request: Request, offering: Offering): Instance['size'] {
  const [details = {}] = request.maps('details');
  const part = (key: keyof Instance['size']): number => {
    if (offering[key] && details[key]) throw badParameter(`The ${key} of this offering is not customizable`);
    const value = offering[key] ?? Number(details[key]);
    if (!(value > 0)) throw badParameter('Need to specify custom parameter values cpu, cpu speed and memory');
    return value;
  };
  return { cpunumber: part('cpunumber'), cpuspeed: part('cpuspeed'), memory: part('memory') };
}

export function requestedGroups(world: World, request: Request, account: string): string[] | undefined {
  const own = world.groups.values().filter((group) => group.account === account);
  return request.list('securitygroupids')?.map((id) => request.entity('securitygroupids', own, id).id);
}

function nicsFor(world: World, request: Request, zoneId: string): Instance['nics'] {
  const inZone = NETWORKS.filter(({ zoneid }) => zoneid === zoneId);
  const named = request.list('networkids')?.map((id) => request.entity('networkids', inZone, id));
  if (!named && inZone.length > 1) {
    throw badParameter('More than 1 default Isolated networks are found for the account; please specify networkIds');
  }
  const taken = new Set(world.instances.values().flatMap(({ nics }) => nics.map(({ address }) => address)));
  return (named ?? inZone).map(({ id, cidr }) => {
    const range = Array.from({ length: 240 }, (_, index) => cidr.replace('0/24', String(index + 10)));
    const address = range.find((each) => !taken.has(each));
    if (!address) throw new ApiError(533, 'Insufficient address capacity');
    const mac = `1e${randomBytes(5).toString('hex').replace(/../g, ':$&')}`;
    return { id: randomUUID(), networkId: id, mac, address };
  });
}

function rootSizeOf(request: Request, offering: Offering, templateSize: number): number {
  const size = (offering.rootdisksize || request.integer('rootdisksize') || 0) * GIB || templateSize;
  if (size < templateSize) throw badParameter('Unsupported: rootdisksize override is smaller than template size');
  return size;
}

/** A name must be unique only in its network, where a destroyed instance still holds it. */
function refuseClash(world: World, { name, nics, account }: Instance): void {
  if (!/^[a-z]([a-z\d-]{0,61}[a-z\d])?$/i.test(name)) {
    throw badParameter('Invalid name. Vm name can contain ASCII letters, digits and hyphens, and starts with a letter');
  }
  const all = world.instances.values();
  const neighbours = all.filter((other) =>
    other.nics.some((its) => nics.some((nic) => nic.networkId === its.networkId)),
  );
  if (neighbours.some((other) => sameName(other.name, name))) {
    throw badParameter(`The vm with hostName ${name} already exists in the network domain: cs1cloud.internal`);
  }
  const counted = all.filter((other) => other.account === account && !['Error', 'Destroyed'].includes(other.state));
  if (counted.length >= world.settings.instanceLimit) {
    const text = `Maximum number of resources of type 'user_vm' for account name=${account} has been exceeded.`;
    throw new ApiError(535, text);
  }
}

/** The instance is listed as soon as the command is accepted. */
export function deployVirtualMachine(world: World, request: Request): Job {
  const account = world.accountOf(request);
  const zone = request.entity('zoneid', ZONES);
  const offering = request.entity('serviceofferingid', OFFERINGS);
  const template = request.entity('templateid', TEMPLATES);
  if (!template.isready) throw badParameter(`The template ${template.id} is not available for use`);
  const groupIds = requestedGroups(world, request, account);
  if (groupIds && !zone.securitygroupsenabled) {
    throw badParameter("Can't create vm with security groups; security group feature is not enabled per zone");
  }
  const fallback = zone.securitygroupsenabled ? groupNamed(world, account, 'default') : undefined;
  const id = randomUUID();
  const name = request.text('name') ?? `VM-${id}`;
  const instance: Instance = {
    id,
    name,
    account,
    displayName: request.text('displayname') ?? name,
    state: 'Stopped',
    zoneId: zone.id,
    templateId: template.id,
    offeringId: offering.id,
    size: sizeOf(request, offering),
    volume: { id: randomUUID(), size: rootSizeOf(request, offering, template.size) },
    nics: nicsFor(world, request, zone.id),
    groupIds: groupIds ?? (fallback ? [fallback.id] : []),
    keys: requestedKeys(world, request, account),
    userData: userDataOf(request),
    tags: {},
  };
  refuseClash(world, instance);
  world.instances.set(id, instance);
  return new Job(
    () => (request.flag('startvm', true) ? start(world, instance, 'Error') : update(world, instance, {})),
    id,
  );
}
