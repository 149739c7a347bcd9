// How one resource finds another.
import {
  images,
  networks,
  type OpenStackReader,
  type Resource,
  subnets,
} from '../../../lib/clients/openstack/index.ts';
import { didYouMean } from '../../../lib/common/suggest.ts';
import { IchorError, isUnknown, NotYet, UNKNOWN, type Unknown } from '../../../lib/sdk/index.ts';
import { ambiguity, type Kind, labelOf, markOn, taskIdOf } from './ownership.ts';

/** Its id is unknown while an earlier task has yet to make or adopt it. */
export interface Reference<Item = Resource> {
  id: string | Unknown;
  name: string | Unknown;
  item?: Item;
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** All that can be used, which for some kinds includes what other projects share. */
function listUsable<Item>(os: OpenStackReader, kind: Kind<Item>): Promise<Item[]> {
  const unfiltered = kind.service === 'compute' || [networks, subnets, images].some((shared) => shared === kind);
  return os.list(kind, unfiltered ? {} : { project_id: os.projectId });
}

export async function listOwn<Item extends Resource>(os: OpenStackReader, kind: Kind<Item>): Promise<Item[]> {
  return (await listUsable(os, kind)).filter(({ project_id }) => ['', os.projectId].includes(project_id));
}

/** A dry run plans around what is not known. A real run has to leave the task for later. */
export function requireKnown(os: OpenStackReader, what: string, value: unknown): void {
  if (isUnknown(value) && !os.ctx.check) throw new NotYet(`${what} is not known yet`);
}

async function matchesOf<Item extends Resource>(os: OpenStackReader, kind: Kind<Item>, given: string): Promise<Item[]> {
  // A cloud may have thousands of images, and its lists leave out some that can be used.
  const isImage = kind.service === 'image';
  const shown = isImage && UUID.test(given) ? await os.show(kind, given) : undefined;
  const all = shown ? [shown] : await (isImage ? os.list(kind, { name: given }) : listUsable(os, kind));
  const byId = all.filter(({ id }) => id === given);
  return byId.length > 0 ? byId : all.filter(({ name }) => name === given);
}

/** Finds a resource by id or by name. Of several with the name, the cluster's own is meant. */
export async function resolve<Item extends Resource>(
  os: OpenStackReader,
  kind: Kind<Item>,
  given: string | Unknown,
): Promise<Reference<Item>> {
  const unknown: Reference<Item> = { id: UNKNOWN, name: given };
  if (isUnknown(given) || os.ctx.planned.has(taskIdOf(kind, given))) {
    requireKnown(os, `the ${kind.noun}`, UNKNOWN);
    return unknown;
  }
  const { mark } = await os.ctx.cluster();
  const matches = await matchesOf(os, kind, given);
  const ours = matches.filter((item) => markOn(kind, item, mark) === mark);
  const [item, ...others] = ours.length > 0 ? ours : matches;
  if (item && others.length === 0) return { id: item.id, name: item.name || item.id, item };
  if (os.ctx.resultOnly) return unknown;
  if (item) throw ambiguity(kind, given, [item, ...others], 'Give the id of the one that you mean.');
  const names = [...new Set((await listUsable(os, kind)).map(({ name }) => name))].filter(Boolean).sort();
  const choice = names.length > 0 && names.length <= 20 ? `There are: ${names.join(', ')}.` : undefined;
  throw new IchorError(`the project has no ${labelOf(kind, given)}`, {
    hint: didYouMean(given, names) ?? choice ?? `See "openstack ${kind.noun} list".`,
  });
}

export async function resolveAll<Item extends Resource>(
  os: OpenStackReader,
  kind: Kind<Item>,
  given: readonly (string | Unknown)[],
): Promise<Reference<Item>[]> {
  const all = await Promise.all(given.map((one) => resolve(os, kind, one)));
  return all.filter(({ id }, index) => isUnknown(id) || all.findIndex((other) => other.id === id) === index);
}

/** The resources with these ids, for showing beside the wanted ones. */
export async function referencesTo(os: OpenStackReader, kind: Kind, ids: readonly string[]): Promise<Reference[]> {
  const all = ids.length > 0 ? await listUsable(os, kind) : [];
  return ids.map((id) => ({ id, name: all.find((item) => item.id === id)?.name || id }));
}

export async function externalNetwork(os: OpenStackReader, given: string | Unknown): Promise<Reference> {
  const network = await resolve(os, networks, given);
  if (!network.item || network.item['router:external']) return network;
  const names = (await listUsable(os, networks)).filter((one) => one['router:external']).map(({ name }) => name);
  throw new IchorError(`network ${network.item.name} is not an external network`, {
    hint: `The cloud has these: ${names.join(', ') || 'none'}.`,
  });
}

/** How `ctx.planned` knows that a port is yet to get its floating IP. */
export const floatingIpOf = (portId: string): string => `the floating IP of port ${portId}`;
