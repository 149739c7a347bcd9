import { expectExit, ichor, scratch, writeFiles } from '../support/ichor.ts';

/** A project whose `run` plays these tasks. `named` holds the run's task events by the task's name. */
export function project(files = {}) {
  const folder = scratch(files);
  async function run(tasks, { args = [], code = 0, hosts = 'localhost', env = {}, play = {} } = {}) {
    writeFiles(folder, { 'play.yaml': [{ hosts, gather_facts: false, ...play, tasks }] });
    const done = await ichor(['run', 'play.yaml', '--json', ...args], { cwd: folder, env: { HOME: folder, ...env } });
    expectExit(done, code);
    return {
      ...done,
      statuses: done.tasks.map(({ status }) => status),
      results: done.tasks.map(({ result }) => result),
      named: Object.fromEntries(done.tasks.map((event) => [event.task, event])),
    };
  }
  return { folder, run };
}

/** Lets a list of tasks go on after each failure. */
export const tolerated = (tasks) => [{ block: tasks, ignore_errors: true }];

export const AWKWARD_NAME = `-a b'c"d\`e\`*;é\n(f)`;
export const AWKWARD_TEXT = `it's "$HOME" \`id\` $(id) \\n %s !! é ☃\n\n  second line\t`;

/** A command that returns while its child, which holds the output open, waits for the next task. */
export const LEAVES_A_DAEMON = [
  {
    name: 'daemon',
    shell: '(for i in $(seq 300); do sleep 0.1; [ -e ~/go ] && exec touch ~/alive; done) & printf started',
  },
  { file: { path: '~/go', state: 'touch' } },
  { name: 'survivor', wait_for: { path: '~/alive', timeout: 30 } },
];
