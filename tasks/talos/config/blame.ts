// Finds the patch, and the key in it, that talosctl objects to. Its messages name neither.
import { InvalidConfig, toJson } from '../../../lib/clients/talos/index.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';
import type { Content, Patch, Path } from './patch-sources.ts';

/** Makes and validates a config with these of the user's patches. */
type Attempt = (patches: Content[]) => Promise<unknown>;

/** Each attempt starts talosctl twice. */
const MOST_ATTEMPTS = 60;
/** A document is nothing without these. */
const NAMING_KEYS = ['apiVersion', 'kind', 'name'];

const childrenOf = (value: unknown): [string, unknown][] =>
  typeof value === 'object' && value !== null ? Object.entries(value) : [];

function without(value: unknown, dropped: readonly Path[]): unknown {
  const below = (key: string): Path[] => dropped.filter(([first]) => first === key).map((path) => path.slice(1));
  if (childrenOf(value).length === 0) return value;
  const kept = childrenOf(value)
    .filter(([key]) => below(key).every((path) => path.length > 0))
    .map(([key, item]) => [key, without(item, below(key))] as const);
  return Array.isArray(value) ? kept.map(([, item]) => item) : Object.fromEntries(kept);
}

/** Drops each part of a patch without which it still fails, and gives the path to the first that must stay. */
async function narrow(documents: unknown[], stillFails: (documents: unknown[]) => Promise<boolean>): Promise<Path> {
  const dropped: Path[] = [];
  let attempts = 0;
  const descend = async (value: unknown, path: Path): Promise<Path> => {
    for (const [key, item] of childrenOf(value)) {
      if (path.length === 1 && NAMING_KEYS.includes(key)) continue;
      if (++attempts > MOST_ATTEMPTS) break;
      const part = [...path, key];
      const rest = childrenOf(without(documents, [...dropped, part])).map(([, document]) => document);
      if (!(await stillFails(rest.filter((document) => childrenOf(document).length > 0)))) return descend(item, part);
      dropped.push(part);
    }
    return path.length === 1 ? [...path, 'kind'] : path;
  };
  return descend(documents, []);
}

/** The error with the place of its cause, if that is in one of the user's patches. */
export async function blame(
  ctx: ReadContext,
  error: InvalidConfig,
  patches: readonly Patch[],
  attempt: Attempt,
): Promise<IchorError> {
  const all = patches.map(({ documents, content }): Content => ({ documents, content }));
  const fails = (some: Content[]): Promise<boolean> =>
    attempt(some).then(
      () => false,
      (other: unknown) => {
        if (other instanceof InvalidConfig) return other.complaints.includes(error.complaints[0] ?? '');
        throw other;
      },
    );
  // From the end, since a patch may mend what an earlier one left unfinished.
  const search = async (): Promise<{ index: number; path: Path } | undefined> => {
    let index = all.length - 1;
    while (index >= 0 && (await fails(all.slice(0, index)))) index -= 1;
    const guilty = all[index];
    return (
      guilty && {
        index,
        path: await narrow(guilty.documents, (rest) =>
          fails([...all.slice(0, index), { documents: rest, content: rest }]),
        ),
      }
    );
  };
  // Hosts that share the patches share the search.
  const found = await ctx.shared(`blame for ${toJson([error.message, all])}`, search);
  const patch = found && patches[found.index];
  if (!patch) return error;
  return new IchorError(error.message, {
    hint: `Correct ${patch.label}.`,
    position: await patch.positionOf(found.path),
    cause: error,
  });
}
