// What a play does before its first task: it asks for variables, and gathers facts.

import { asList } from '../common/values.ts';
import { type Entry, entriesOf } from './entry.ts';
import { fixedKeyword } from './fixed-name.ts';
import type { Loading } from './loading.ts';
import type { Prompt, TaskStep } from './types.ts';

const PROMPT_KEYS = ['name', 'prompt', 'default', 'private', 'confirm', 'encrypt', 'salt', 'salt_size', 'unsafe'];
const GATHER_OPTIONS = ['gather_subset', 'gather_timeout', 'fact_path'];
export const START_KEYWORDS: readonly string[] = ['vars_prompt', 'gather_facts', ...GATHER_OPTIONS];

export function readPrompts(play: Entry, { problems }: Loading): Prompt[] {
  return entriesOf(asList(play.get('vars_prompt')), 'prompt', play.at('vars_prompt'), problems).flatMap((entry) => {
    entry.allowOnly(PROMPT_KEYS, 'in vars_prompt');
    const name = entry.variableName('name');
    if (name === undefined) return entry.report('name', { message: 'a prompt needs the name of a variable' }) ?? [];
    const hashtype = entry.choice('encrypt', ['sha512_crypt', 'sha256_crypt']);
    return {
      name,
      position: entry.position,
      question: entry.text('prompt') ?? name,
      default: entry.get('default'),
      hidden: entry.fixedFlag('private') ?? true,
      confirm: entry.fixedFlag('confirm') ?? false,
      hash: hashtype && { hashtype, salt: entry.text('salt') ?? null, salt_size: entry.number('salt_size') ?? null },
    };
  });
}

/** The task that gathers the play's facts, unless none are wanted, and whether the play says that they are. */
export function readGatherer(play: Entry, loading: Loading): { gatherer?: TaskStep; asked?: boolean } {
  const asked = fixedKeyword(loading, play, 'gather_facts').fixedFlag('gather_facts');
  if (!(asked ?? loading.settings.gathering !== 'explicit')) return {};
  const position = play.at('gather_facts');
  const gatherer: TaskStep = {
    kind: 'task',
    name: 'Gathering Facts',
    module: 'setup',
    args: Object.fromEntries(
      GATHER_OPTIONS.filter((key) => play.get(key) !== undefined).map((key) => [key, play.get(key)]),
    ),
    keywords: { tags: ['always'], runOnce: false },
    position,
    positionOf: ([key]) => (key === undefined ? position : play.at(String(key))),
  };
  return { gatherer, asked };
}
