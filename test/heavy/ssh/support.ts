import { join } from 'node:path';
import { project } from '../../builtin/support.ts';
import { atEnd } from '../../support/cleanup.ts';
import { writeFiles } from '../../support/ichor.ts';
import { startSshd } from '../../support/sshd.ts';

export const HELLO = [{ command: 'echo hello' }];

/** The shell's grandparent is the sshd process that serves this one connection. */
export const ENDS_ITS_CONNECTION = 'set -- $(ps -o ppid= -p $PPID); ps -o comm= -p $1 | grep -q sshd && kill -KILL $1';

/** An sshd, and a project whose HOME is its own folder. `run` plays tasks on the host `box` with these variables. */
export async function remote(t, { files, ...settings } = {}) {
  const sshd = await startSshd(settings);
  atEnd(t, () => sshd.stop());
  const { folder, run: play } = project(files);
  function run(tasks, { vars = sshd.vars, args = [], ...options } = {}) {
    writeFiles(folder, { 'hosts.yaml': { all: { hosts: { box: vars } } } });
    return play(tasks, { hosts: 'box', args: ['-i', 'hosts.yaml', ...args], ...options });
  }
  return { sshd, folder, run, knownHosts: join(folder, '.ssh/known_hosts'), name: `[127.0.0.1]:${sshd.port}` };
}
