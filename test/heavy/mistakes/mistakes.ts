import assert from 'node:assert/strict';
import { watchForHarm } from './harm.ts';
import { hostMistakes } from './hosts.ts';
import { filesOf, soundInventory } from './inventory.ts';
import { projectWith } from './lane.ts';
import { patchMistakes } from './patches.ts';
import { shapeMistakes } from './shape.ts';
import { situations } from './situations.ts';
import { variableMistakes } from './variables.ts';

const errorsOf = (run) => [
  ...run.errors,
  ...run.events.filter(({ event }) => event === 'error').map(({ message }) => message),
];

/** `failed` is a run that wrote something, stopped, and took nothing back. */
function outcomeOf(run) {
  const wrote = run.writes.length > 0;
  if (run.code === 0) return wrote ? 'applied' : 'no effect';
  if (run.code === 3) return 'held';
  if (![1, 2].includes(run.code) || errorsOf(run).length === 0) return 'crashed';
  if (!wrote) return 'refused';
  return errorsOf(run).some((error) => /was undone/.test(error)) ? 'undone' : 'failed';
}

function disagreements(check, runs) {
  const isRefused = outcomeOf(check) === 'refused';
  const said = isRefused ? 'refused it' : check.changes.length > 0 ? 'passed it' : 'found no change';
  const agreeing = {
    'refused it': ['refused'],
    'passed it': ['applied', 'held', 'undone', 'no effect'],
    'found no change': ['no effect'],
  }[said];
  return [
    !['refused', 'no effect'].includes(outcomeOf(check)) &&
      `--check ended with ${check.code} and ${check.writes.length} writes`,
    ...Object.entries(runs).map(
      ([name, run]) => !agreeing.includes(outcomeOf(run)) && `--check ${said}, and ${name}: ${outcomeOf(run)}`,
    ),
  ];
}

/** Makes the mistake as an operator would meet it: a dry run, a run, and then a run with consent. */
async function commit(mistake, lane) {
  await lane.reset();
  const { sandbox } = lane;
  const command = (await mistake.prepare?.(lane)) ?? mistake.command ?? ['run', 'site.yaml'];
  const cwd = projectWith(mistake.edit);
  const judge = await watchForHarm(sandbox);
  const run = async (...flags) => {
    const mark = sandbox.mark();
    return { ...(await sandbox.run([...command, ...flags], { cwd })), writes: sandbox.writes(mark) };
  };

  const check = await run('--check', '--diff');
  const plain = await run();
  const { silent } = await judge();
  const allowed = await run('--allow', 'restart');
  const { harm } = await judge();

  const [first, second] = [plain, allowed].map(outcomeOf);
  const outcomes = [first, second === 'no effect' ? first : second];
  const problems = [
    ...harm,
    silent.length > 0 && `${silent.join(', ')} went down without consent`,
    ...disagreements(check, { 'the run': plain, 'the run with consent': allowed }),
    mistake.mustBeRefused && first !== 'refused' && 'it was not refused',
    mistake.mustHaveEffect && first === 'no effect' && 'it was passed over',
    mistake.secret &&
      [check, plain, allowed].some(({ output }) => output.includes(mistake.secret)) &&
      'the secret was printed',
  ];
  const [error] = [allowed, plain, check].flatMap(errorsOf);
  return { outcomes, problems: problems.filter(Boolean), error };
}

/** Each gives other files or flags than the sound inventory and than every other. */
export function mistakeCases({ wide = false } = {}) {
  const seen = new Set([JSON.stringify([filesOf(soundInventory())])]);
  const isNew = (mistake) => {
    const inventory = soundInventory();
    mistake.edit?.(inventory);
    const key = JSON.stringify([filesOf(inventory), ...(mistake.prepare || mistake.command ? [mistake.title] : [])]);
    return !seen.has(key) && seen.add(key);
  };
  const all = [...variableMistakes(), ...shapeMistakes(), ...patchMistakes(), ...situations(), ...hostMistakes()];
  const mistakes = all.filter((mistake) => wide || !mistake.wide).filter(isNew);
  assert.ok(mistakes.length >= 200, `there are only ${mistakes.length} mistakes`);
  return mistakes.map((mistake) => ({
    kind: mistake.kind,
    title: `${mistake.kind}: ${mistake.title}`,
    run: (lane) => commit(mistake, lane),
  }));
}
