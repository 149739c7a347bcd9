// An unchanged re-run of a role of 40 native tasks on 10 hosts, each a throwaway Debian with its own sshd and systemd.
import assert from 'node:assert/strict';
import { bootDebian, publish } from '../test/support/debian-root.ts';
import { scratch } from '../test/support/ichor.ts';
import { ichor, race, row, seconds, timed } from './measure.ts';

const HOSTS = 10;
const FORKS = [3, 5, 10];

const times = (count, task) => Array.from({ length: count }, (_, index) => task(index));

const TASKS = [
  ...times(4, (n) => ({ [n === 3 ? 'package' : 'apt']: { name: `tool-${n}`, state: 'present' } })),
  ...times(6, (n) => ({ file: { path: `/etc/app/${n}`, state: 'directory', mode: '0750' } })),
  ...times(4, (n) => ({ copy: { content: `${n}\n`, dest: `/etc/app/${n}/copied`, mode: '0644' } })),
  ...times(4, (n) => ({ template: { src: 'app.j2', dest: `/etc/app/${n}/rendered`, mode: '0644' } })),
  ...times(8, (n) => ({
    lineinfile: { path: '/etc/app/settings', regexp: `^key${n}=`, line: `key${n}=on`, create: true },
  })),
  ...times(2, (n) => ({ replace: { path: '/etc/app/settings', regexp: `^old${n}=`, replace: `new${n}=` } })),
  ...times(2, (n) => ({ blockinfile: { path: '/etc/app/settings', marker: `# {mark} ${n}`, block: 'a\nb' } })),
  ...['ip_forward', 'conf.all.rp_filter', 'tcp_syncookies', 'tcp_sack'].map((name) => ({
    'ansible.posix.sysctl': { name: `net.ipv4.${name}`, value: '1' },
  })),
  ...times(2, (n) => ({ stat: { path: `/etc/app/${n}/copied` } })),
  ...times(2, () => ({ systemd: { name: 'systemd-journald', state: 'started' } })),
  ...times(2, () => ({ service: { name: 'dbus', state: 'started' } })),
];

export async function role() {
  assert.equal(TASKS.length, 40);
  const endings = [];
  const hosts = {};
  try {
    for (let index = 0; index < HOSTS; index++) {
      const { vars, share } = await bootDebian({ after: (ending) => endings.push(ending) });
      publish(
        share,
        times(4, (n) => ({ Package: `tool-${n}`, Version: '1.0' })),
      );
      hosts[`host-${index}`] = vars;
    }
    const cwd = scratch({
      'hosts.yaml': { all: { hosts } },
      'index.yaml': [{ hosts: 'all', tasks: [{ apt: { update_cache: true } }] }],
      'play.yaml': [{ hosts: 'all', become: true, gather_facts: true, roles: ['node'] }],
      'roles/node/tasks/main.yaml': [{ ...TASKS[0], when: "ansible_facts.os_family == 'Debian'" }, ...TASKS.slice(1)],
      'roles/node/templates/app.j2': '{{ inventory_hostname }} {{ ansible_facts.distribution }}\n',
    });
    await timed(ichor('run', 'index.yaml', '-i', 'hosts.yaml'), { cwd });
    await timed(ichor('run', 'play.yaml', '-i', 'hosts.yaml'), { cwd });

    const unchanged = async (command, env) => {
      const run = await timed([...command, 'play.yaml', '-i', 'hosts.yaml'], { cwd, env });
      assert.doesNotMatch(run.stdout, /^changed:/m);
      return run;
    };
    const env = {
      LC_ALL: 'C.UTF-8',
      ANSIBLE_PIPELINING: '1',
      ANSIBLE_PYTHON_INTERPRETER: '/usr/bin/python3',
      ANSIBLE_HOME: scratch(),
    };
    const ansible = Object.fromEntries(
      FORKS.map((forks) => [forks, () => unchanged(['ansible-playbook', '-f', String(forks)], env)]),
    );
    const [[forks]] = Object.entries(await race(1, ansible)).sort(([, a], [, b]) => a - b);
    const { ours, theirs } = await race(3, { ours: () => unchanged(ichor('run')), theirs: ansible[forks] });
    row(
      'Re-run of 40 tasks on 10 hosts, against Ansible',
      `${seconds(ours)}; ${seconds(theirs)} at ${forks} forks`,
      theirs / ours,
      { atLeast: 10 },
    );
  } finally {
    for (const ending of endings) await ending();
  }
}
