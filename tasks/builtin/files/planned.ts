// What files would hold by now, had a dry run made its changes. With it a file's second edit is planned on top of the first.

import type { ReadContext } from '../../../lib/sdk/index.ts';
import type { Attributes } from './attributes.ts';
import type { Inspection } from './inspect.ts';

interface PlannedFile extends Attributes {
  /** Null if it would be gone. */
  content: Buffer | null;
}

interface PlannedFiles {
  /** Content that is not at hand leaves the file as it is seen. */
  note(found: Inspection, content: Buffer | null | undefined, attributes: Attributes): void;
  at(found: Inspection): PlannedFile | undefined;
}

export async function plannedFiles(ctx: ReadContext): Promise<PlannedFiles> {
  // One task's `check_mode` plans nothing for the others.
  const isDryRun = ctx.check && !ctx.resultOnly && (await ctx.vars.get('ansible_check_mode')) === true;
  const files = isDryRun
    ? await ctx.shared(`planned files of ${ctx.target.name}`, () => new Map<string, PlannedFile>())
    : undefined;
  // A task that ignores check mode may have written it since.
  const keyOf = ({ path, stat }: Inspection): string =>
    JSON.stringify([path, stat?.identity, stat?.size, stat?.modified]);
  return {
    note(found, content, { owner, group, mode }) {
      if (content === undefined) files?.delete(keyOf(found));
      else files?.set(keyOf(found), { content, owner, group, mode });
    },
    at: (found) => files?.get(keyOf(found)),
  };
}
