// Gives the same tasks to ichor and to ansible-playbook, each on a host of its own, and compares what they come to.
import assert from 'node:assert/strict';
import { project } from '../../builtin/support.ts';
import { byAnsible, byIchor } from '../../support/ansible.ts';
import { atEnd } from '../../support/cleanup.ts';
import { scratch, writeFiles } from '../../support/ichor.ts';
import { startSshd } from '../../support/sshd.ts';

/** Fields that tell the time, name temporary files, or are about Ansible itself. */
const NEVER_ALIKE = ['invocation', 'diff', 'exception', 'warnings', 'deprecations', 'start', 'end', 'delta', 'elapsed'];

/** Our value for each field of theirs. Errors are worded our own way. */
function matched(theirs, ours, ignored) {
  if (Array.isArray(theirs) && Array.isArray(ours) && theirs.length === ours.length) {
    const pairs = theirs.map((item, index) => matched(item, ours[index], ignored));
    return [pairs.map(([one]) => one), pairs.map(([, other]) => other)];
  }
  if (theirs?.constructor !== Object || ours?.constructor !== Object) return [theirs, ours];
  const fields = theirs.failed === true ? ['failed'] : Object.keys(theirs).filter((field) => !ignored.includes(field));
  const pairs = fields.map((field) => [field, matched(theirs[field], ours[field], ignored)]);
  return [0, 1].map((side) => Object.fromEntries(pairs.map(([field, both]) => [field, both[side]])));
}

/**
 * Every field of every result of Ansible's must be ours too, but for `ignored`. So a step that prints files compares them.
 * `startHost` gives a host's `vars`, and perhaps `own`: a path that differs between the two, and is in `$HOME`.
 */
export async function assertAlike(startHost, steps, { files = {}, ignored = [], play = {}, args = [] } = {}) {
  const tasks = steps.map((step, index) => ({ ignore_errors: true, ...step, register: `r${index}` }));
  const report = { debug: { msg: steps.map((_, index) => `{{ r${index} }}`) } };
  const resultsBy = async (tool, more) => {
    const { vars, own } = await startHost();
    const folder = scratch({
      ...files,
      'hosts.yaml': { all: { hosts: { box: vars } } },
      'playbook.yaml': [{ hosts: 'box', gather_facts: false, ...play, tasks: [...tasks, report] }],
    });
    const { messages } = await tool(folder, ['-i', 'hosts.yaml', ...more]);
    const text = JSON.stringify(messages.box.at(-1));
    return JSON.parse(text.replaceAll(own ?? folder, '~').replaceAll(folder, '.'));
  };
  const [theirs, ours] = await Promise.all([resultsBy(byAnsible, []), resultsBy(byIchor, args)]);
  const differences = steps.flatMap((step, index) => {
    const [expected, actual] = matched(theirs[index], ours[index], [...NEVER_ALIKE, ...ignored]);
    const fields = Object.keys(expected).filter(
      (field) => JSON.stringify(expected[field]) !== JSON.stringify(actual[field]),
    );
    const told = fields.map(
      (field) => `${field}: ${JSON.stringify(actual[field])}, not ${JSON.stringify(expected[field])}`,
    );
    const why = [theirs, ours].flatMap((results) => (results[index].failed ? results[index].msg : []));
    return told.length > 0 ? [index, JSON.stringify(step), ...told, ...why].join('\n    ') : [];
  });
  assert.ok(differences.length === 0, differences.join('\n'));
  return theirs;
}

/** A real sshd with a home folder of its own. */
export const sshHost = (t) => async () => {
  const sshd = await startSshd({ config: ['Subsystem sftp internal-sftp'] });
  atEnd(t, () => sshd.stop());
  const checking = `-o StrictHostKeyChecking=no -o UserKnownHostsFile=${scratch()}/known_hosts`;
  return {
    sshd,
    own: sshd.home,
    vars: { ...sshd.vars, ansible_ssh_common_args: checking, ansible_remote_tmp: scratch(), home: sshd.home },
  };
};

/** Plays tasks with ichor alone, on a host with these variables. */
export function onHost(vars, files = {}) {
  const { folder, run } = project(files);
  writeFiles(folder, { 'hosts.yaml': { all: { hosts: { box: vars } } } });
  const play = (tasks, { args = [], ...options } = {}) =>
    run(tasks, { hosts: 'box', args: ['-i', 'hosts.yaml', ...args], ...options });
  return Object.assign(play, { folder });
}

/** A dry run foretells the run and changes nothing, and a second run finds nothing to do. Gives the changes. */
export async function assertConverges(play, tasks) {
  const planned = await play(tasks, { args: ['--check', '--diff'] });
  assert.ok(planned.changes.length > 0);
  assert.deepEqual((await play(tasks, { args: ['--check', '--diff'] })).changes, planned.changes);
  assert.deepEqual((await play(tasks, { args: ['--diff'] })).changes, planned.changes);
  for (const args of [[], ['--check', '--fail-on-drift']]) assert.deepEqual((await play(tasks, { args })).changes, []);
  return planned.changes;
}
