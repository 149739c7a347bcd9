// Turns the playbook's names into what CloudStack has, and refuses what could not be applied.
import {
  type CloudStackReader,
  getRootVolume,
  getUserData,
  goesBy,
  type Instance,
  listKeypairs,
  listNetworks,
  listOfferings,
  listSecurityGroups,
  listTemplates,
  listZones,
  type Named,
  type Network,
  type Offering,
  pick,
  type Template,
  type Volume,
  type Zone,
} from '../../../lib/clients/cloudstack/index.ts';
import { IchorError, isUnknown, NotYet } from '../../../lib/sdk/index.ts';
import { requireNamed } from '../references.ts';
import { encoded, type Params } from './params.ts';

export const GIB = 2 ** 30;

/** What `vm.userdata.max.length` is unless an operator raises it. */
const USUAL_USER_DATA = 32_768;

/** Each part is unset unless the playbook manages it. */
export interface Target {
  zone: Zone;
  /** Unset also while an instance already has the named one, which may have been withdrawn since. */
  offering?: Offering;
  template?: Template;
  networks?: Network[];
  /** One that a dry run only foresees has no id. */
  groups?: (Partial<Named> & { name: string })[];
  volume?: Volume;
  /** The user data that the instance has now, in base64. */
  presentUserData?: string;
}

function unchangeable({ ctx }: CloudStackReader, { name }: Instance, what: string): IchorError {
  return new IchorError(`instance ${name} ${what}`, {
    hint: `Correct the playbook. To lose its disk and make it anew, run with --replace ${ctx.host} --allow destroy=${name}.`,
  });
}

async function zoneOf(cloud: CloudStackReader, { zone }: Params, instance: Instance | undefined): Promise<Zone> {
  const zones = await listZones(cloud);
  const usual = cloud.ctx.env.CLOUDSTACK_ZONE || (zones.length === 1 ? zones[0]?.id : undefined);
  const reference = zone ?? instance?.zoneid ?? usual;
  if (reference === undefined) {
    const hint = `Set zone or cloudstack_zone to one of: ${zones.map(({ name }) => name).join(', ')}.`;
    throw new IchorError('the zone is not set', { hint });
  }
  const chosen = pick('zone', reference, zones);
  if (instance && instance.zoneid !== chosen.id) {
    throw unchangeable(cloud, instance, `is in the zone ${instance.zonename}, and cannot move to ${chosen.name}`);
  }
  return chosen;
}

function required(params: Params, key: 'offering' | 'template'): string {
  const value = params[key];
  if (value === undefined) throw new IchorError(`instance ${params.name} does not exist, and needs ${key} to be made`);
  return value;
}

function checkCustomSize({ cores, memory, cpu_speed }: Params, { name, iscustomized, cpuspeed }: Offering): void {
  if (!iscustomized) {
    if ((cores ?? memory ?? cpu_speed) === undefined) return;
    throw new IchorError(`the offering "${name}" has a fixed size`, { hint: 'Leave out cores, memory and cpu_speed.' });
  }
  if (!cores || !memory || !(cpuspeed ?? cpu_speed)) {
    throw new IchorError(`the offering "${name}" needs cores${cpuspeed ? '' : ', cpu_speed'} and memory`);
  }
  if (cpuspeed && cpuspeed !== (cpu_speed ?? cpuspeed)) {
    throw new IchorError(`the offering "${name}" fixes cpu_speed at ${cpuspeed}`, { hint: 'Leave it out.' });
  }
}

async function offeringOf(
  cloud: CloudStackReader,
  params: Params,
  zone: Zone,
  instance: Instance | undefined,
): Promise<Offering | undefined> {
  const own = instance && { id: instance.serviceofferingid, name: instance.serviceofferingname };
  const reference = params.offering ?? own?.id ?? required(params, 'offering');
  const offerings = await listOfferings(cloud, zone.id);
  const stays = own !== undefined && goesBy(own, reference);
  const isSized = (params.cores ?? params.memory ?? params.cpu_speed) !== undefined;
  if (stays && !isSized) return offerings.find(({ id }) => id === own.id);
  const offering = pick('service offering', stays ? own.id : reference, offerings);
  checkCustomSize(params, offering);
  return offering;
}

async function templateOf(cloud: CloudStackReader, params: Params, zone: Zone): Promise<Template> {
  const template = pick('template', required(params, 'template'), await listTemplates(cloud, zone.id));
  if (template.isready) return template;
  throw new IchorError(`the template "${template.name}" is not ready in ${zone.name}`, {
    hint: 'Wait until CloudStack has downloaded it.',
  });
}

async function networksOf(cloud: CloudStackReader, { networks }: Params, zone: Zone): Promise<Network[] | undefined> {
  if (zone.networktype === 'Basic') return undefined;
  const all = await listNetworks(cloud, zone.id);
  if (networks?.length) return networks.map((reference) => pick('network', reference, all));
  if (all.length <= 1) return undefined;
  throw new IchorError(`the zone ${zone.name} has more than one network`, {
    hint: `Set networks to some of: ${all.map(({ name }) => name).join(', ')}.`,
  });
}

function checkNetworks(cloud: CloudStackReader, { networks }: Params, instance: Instance): void {
  if (!networks?.length) return;
  const own = instance.nic.map(({ networkid, networkname }) => ({ id: networkid, name: networkname ?? networkid }));
  if (own.length === networks.length && networks.every((wanted) => own.some((its) => goesBy(its, wanted)))) return;
  const names = own.map(({ name }) => name).join(', ');
  throw unchangeable(cloud, instance, `is on ${names}, and ichor does not move it to ${networks.join(', ')}`);
}

async function groupsOf(cloud: CloudStackReader, { security_groups }: Params, zone: Zone): Promise<Target['groups']> {
  if (security_groups === undefined) return undefined;
  const offersGroups = ({ service }: Network): boolean => service.some(({ name }) => name === 'SecurityGroup');
  if (!zone.securitygroupsenabled && !(await listNetworks(cloud, zone.id)).some(offersGroups)) {
    throw new IchorError(`the zone ${zone.name} has no security groups`, {
      hint: 'Choose another zone. This one needs firewall and port-forwarding rules, which ichor does not manage.',
    });
  }
  if (isUnknown(security_groups) || security_groups.some(isUnknown)) return undefined;
  const all = await listSecurityGroups(cloud);
  const groups = await Promise.all(
    security_groups
      .map(String)
      .map(async (name) => (await requireNamed(cloud.ctx, 'security group', name, all)) ?? { name }),
  );
  return [...new Map(groups.map((group) => [group.name, group])).values()];
}

function checkRootDisk(cloud: CloudStackReader, params: Params, target: Target, instance?: Instance): void {
  const size = params.root_disk_size;
  const { offering, template, volume } = target;
  if (size === undefined) return;
  if (offering?.rootdisksize && offering.rootdisksize !== size) {
    throw new IchorError(`the offering "${offering.name}" fixes the root disk at ${offering.rootdisksize} GB`, {
      hint: 'Leave root_disk_size out, or choose another offering.',
    });
  }
  const least = Math.ceil((volume?.size ?? template?.size ?? 0) / GIB);
  if (size >= least) return;
  if (instance) throw unchangeable(cloud, instance, `has a root disk of ${least} GB, which cannot shrink to ${size}`);
  throw new IchorError(`the template "${template?.name}" needs a root_disk_size of at least ${least}`);
}

function warnOfLongUserData({ ctx }: CloudStackReader, { name, user_data }: Params, present?: string): void {
  const wanted = typeof user_data === 'string' ? encoded(user_data) : '';
  if (wanted.length <= USUAL_USER_DATA || wanted === present) return;
  ctx.warn(`The user data of ${name} is ${wanted.length} bytes in base64, and most clouds take ${USUAL_USER_DATA}.`);
}

export async function resolve(cloud: CloudStackReader, params: Params, instance?: Instance): Promise<Target> {
  const { ctx } = cloud;
  const { keypair, security_groups, user_data } = params;
  // Only a dry run can plan around these, and only for a new instance.
  if ([keypair, security_groups, user_data].flat().some(isUnknown) && (instance || !ctx.check)) {
    throw new NotYet('its keypair, groups or user data are not known yet');
  }
  const zone = await zoneOf(cloud, params, instance);
  const target: Target = { zone, offering: await offeringOf(cloud, params, zone, instance) };
  target.groups = await groupsOf(cloud, params, zone);
  if (typeof keypair === 'string') await requireNamed(ctx, 'keypair', keypair, await listKeypairs(cloud));
  if (instance) {
    checkNetworks(cloud, params, instance);
    if (params.root_disk_size !== undefined) target.volume = await getRootVolume(cloud, instance.id);
    if (user_data !== undefined) target.presentUserData = await getUserData(cloud, instance.id);
  } else {
    target.template = await templateOf(cloud, params, zone);
    target.networks = await networksOf(cloud, params, zone);
  }
  checkRootDisk(cloud, params, target, instance);
  warnOfLongUserData(cloud, params, target.presentUserData);
  return target;
}
