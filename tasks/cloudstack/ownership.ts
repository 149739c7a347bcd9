import * as z from 'zod';
import type { CloudStackWriter, Instance, SecurityGroup } from '../../lib/clients/cloudstack/index.ts';
import type { ReadContext } from '../../lib/sdk/index.ts';
import { formatComment, parseComment } from '../../lib/sdk/index.ts';

// CloudStack's names have no case, so neither have these ids.
export const instanceId = (name: string): string => `instance ${name.toLowerCase()}`;
export const keypairId = (name: string): string => `keypair ${name.toLowerCase()}`;
export const groupId = (name: string): string => `security group ${name.toLowerCase()}`;

/** The name of a keypair or a group. CloudStack splits lists of them at commas. */
export const plainName: z.ZodType<string> = z
  .string()
  .max(255)
  .regex(/^[^\s,\p{C}]([^,\p{C}]*[^\s,\p{C}])?$/u, 'must be one line, with no comma and no space at either end');

/** The tag's value is the resource's own id, so a copy that inherits the tag is not marked. */
function taggedMark({ id, tags }: Instance | SecurityGroup): string | undefined {
  return tags.find(({ key, value }) => key.startsWith('ichor-') && value === id)?.key;
}

/** A deployment takes no tags, so until it is tagged an instance bears the mark in its display name. */
export function provisionalName(name: string, mark: string): string {
  return formatComment({ text: name, mark });
}

export function isUnfinished({ name, displayname }: Instance, mark: string): boolean {
  return displayname === provisionalName(name, mark);
}

export function markOfInstance(instance: Instance): string | undefined {
  const { text, mark } = parseComment(instance.displayname ?? '');
  return taggedMark(instance) ?? (text === instance.name ? mark : undefined);
}

/** A description cannot be changed, so an adopted group has a tag instead. */
export function markOfGroup(group: SecurityGroup): string | undefined {
  return taggedMark(group) ?? parseComment(group.description).mark;
}

export async function addMark(
  cloud: CloudStackWriter,
  resourcetype: 'UserVm' | 'SecurityGroup',
  { id, tags }: Pick<Instance, 'id' | 'tags'>,
  mark: string,
): Promise<void> {
  const present = tags.find(({ key }) => key === mark);
  if (present?.value === id) return;
  const target = { resourcetype, resourceids: id };
  if (present) await cloud.write('deleteTags', { ...target, tags: [{ key: mark }] });
  await cloud.write('createTags', { ...target, tags: [{ key: mark, value: id }] });
}

/** The CloudStack ids of the instances that this run destroys without expunging. They stay in their groups. */
export function lingering(ctx: ReadContext): Promise<Set<string>> {
  return ctx.shared('cloudstack lingering', () => new Set());
}

/** Whether the instance will be gone by the time this task's turn comes. Another may share its name. */
export function isLeaving(ctx: ReadContext, instance: Instance, mark: string): boolean {
  return ctx.leaving.has(instanceId(instance.name)) && markOfInstance(instance) === mark;
}
