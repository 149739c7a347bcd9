import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expectExit, ichor, ROOT, scratch, startIchor, writeFiles } from '../support/ichor.ts';

const PLAYBOOK = `
- hosts: all
  tasks:
    - pass: { level: "{{ level | default(1) }}" }
      tags: access
    - box: { colour: "{{ colour }}", size: "{{ size }}", fault: "{{ fault | default(none) }}" }
      register: box
    - service:
        address: "{{ box.address }}"
        peers: "{{ groups.all | map('extract', hostvars, ['box', 'address']) | list }}"
      register: service
    - debug: { msg: "{{ [box.name, box.address | default('no'), logged_in | default(false)] }}" }
    - prune:
`;

/** A project whose own tasks manage pretend machines in a folder. */
export function boxes(hosts = { a: {}, b: {}, c: {} }) {
  const cwd = scratch({ 'play.yaml': PLAYBOOK });
  cpSync(join(ROOT, 'test/fixtures/engine/tasks'), join(cwd, 'tasks'), { recursive: true });
  const path = (...parts) => join(cwd, ...parts);
  const project = {
    cwd,
    path,
    setHosts: (entries) =>
      writeFiles(cwd, {
        'inventory/hosts.yaml': { all: { vars: { cluster_name: 'lab', colour: 'red', size: 1 }, hosts: entries } },
      }),
    put: (name, box) => writeFiles(cwd, { [`world/${name}`]: JSON.stringify(box) }),
    box: (name) => JSON.parse(readFileSync(path('world', name), 'utf8')),
    world: () =>
      existsSync(path('world')) ? readdirSync(path('world')).filter((name) => !name.startsWith('service')) : [],
    /** What the tasks logged since it was last read. */
    log() {
      const lines = existsSync(path('log')) ? readFileSync(path('log'), 'utf8').trim().split('\n') : [];
      rmSync(path('log'), { force: true });
      return lines;
    },
    start: (...flags) => startIchor(['run', 'play.yaml', '--json', ...flags], { cwd }),
    run: async (code, ...flags) => expectExit(await project.start(...flags).done, code),
    destroy: async (code, ...flags) =>
      expectExit(await ichor(['destroy', 'play.yaml', '--json', ...flags], { cwd }), code),
  };
  project.setHosts(hosts);
  return project;
}

/** A project whose boxes are already as the playbook wants them. */
export function builtBoxes() {
  const project = boxes();
  project.put('pass', {});
  for (const name of ['a', 'b', 'c']) {
    project.put(name, { mark: 'ichor-lab', colour: 'red', size: 1, address: `at-${name}` });
    project.put(`service-at-${name}`, {});
  }
  return project;
}

/** A project with these crates, by name, whose playbook has these tasks on localhost. */
export function crates(world, ...tasks) {
  const project = boxes({ a: {} });
  for (const [name, crate] of Object.entries(world)) project.put(`crate-${name}`, { ours: true, ...crate });
  writeFiles(project.cwd, { 'play.yaml': [{ hosts: 'localhost', tasks }] });
  return project;
}

export function statuses(run, module) {
  const events = run.tasks.filter((task) => task.module === module);
  return events.sort((x, y) => x.host.localeCompare(y.host)).map(({ status }) => status);
}
