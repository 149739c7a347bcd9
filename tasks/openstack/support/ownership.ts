// The mark is a tag. Neutron takes tags only in a second request, so there it is in the description too, and a run
// that is killed between the two leaves nothing unmarked.
import {
  type Collection,
  floatingIps,
  itemPath,
  type OpenStackWriter,
  type Resource,
} from '../../../lib/clients/openstack/index.ts';
import {
  compare,
  type Difference,
  formatComment,
  IchorError,
  parseComment,
  type Vars,
} from '../../../lib/sdk/index.ts';

export type Kind<Item = Resource> = Collection<Item>;

const MARK = /^ichor-[a-z\d-]+$/;

const isDescribed = (kind: Kind): boolean => kind.service === 'network';

/** The mark that it bears: ours if that is among them. */
export function markOn(kind: Kind, item: Resource, ours: string): string | undefined {
  const marks = [isDescribed(kind) ? parseComment(item.description).mark : undefined, ...item.tags];
  return marks.includes(ours) ? ours : marks.find((mark) => mark !== undefined && MARK.test(mark));
}

/** A floating IP has no name, so its description holds one. */
export function nameOf(kind: Kind, item: Resource): string {
  return kind === floatingIps ? parseComment(item.description).text : item.name;
}

export const labelOf = (kind: Kind<unknown>, name: string): string => `${kind.noun} ${name}`;
export const taskIdOf = (kind: Kind<unknown>, name: string): string => `openstack ${labelOf(kind, name)}`;

export function ambiguity(kind: Kind, name: string, matches: readonly Resource[], hint: string): IchorError {
  const ids = matches.map(({ id }) => id).join(', ');
  return new IchorError(`more than one ${kind.noun} is named ${name}: ${ids}`, { hint });
}

/** Of several with one name, those that may be meant: ours, else those that could be adopted. */
export function bestOf<Item extends Resource>(kind: Kind, matches: readonly Item[], ours: string): Item[] {
  const marked = (mark: string | undefined): Item[] => matches.filter((item) => markOn(kind, item, ours) === mark);
  return [marked(ours), marked(undefined), matches.slice(0, 1)].find(({ length }) => length > 0) ?? [];
}

/** The fields that name and mark a new resource. */
export function markedFields(kind: Kind, name: string, mark: string): Vars {
  if (kind === floatingIps) return { description: formatComment({ text: name, mark }) };
  return isDescribed(kind) ? { name, description: formatComment({ text: '', mark }) } : { name, tags: [mark] };
}

/** The repair of half a mark. */
export function markRepair(kind: Kind, item: Resource, ours: string): Difference[] {
  const isWhole = item.tags.includes(ours) && (!isDescribed(kind) || parseComment(item.description).mark === ours);
  return isWhole || markOn(kind, item, ours) !== ours ? [] : compare('owner', 'partly marked', ours);
}

export async function addTag(os: OpenStackWriter, kind: Kind, id: string, tag: string): Promise<void> {
  await os.send(kind.service, 'PUT', itemPath(kind, id, 'tags', tag));
}

/** Leaves other tags, and the words of a description, as they are. */
export async function writeMark(os: OpenStackWriter, kind: Kind, name: string, item: Resource): Promise<void> {
  const { mark } = await os.ctx.cluster();
  if (kind.service === 'load-balancer') return os.update(kind, item.id, { tags: [...item.tags, mark] });
  if (isDescribed(kind)) {
    const text = kind === floatingIps ? name : parseComment(item.description).text;
    await os.update(kind, item.id, { description: formatComment({ text, mark }) });
  }
  if (!item.tags.includes(mark)) await addTag(os, kind, item.id, mark);
}
