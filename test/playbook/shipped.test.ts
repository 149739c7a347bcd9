import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { loadPlaybook } from '../../lib/playbook/index.ts';
import { TaskCatalog } from '../../lib/project/catalog.ts';
import { expectExit, ichor, ROOT, scratch } from '../support/ichor.ts';
import { brief, sourceFiles } from './support.ts';

const tasks = await TaskCatalog.forProject([]);

function load(files) {
  const folder = scratch(files);
  return { folder, ...loadPlaybook(join(folder, 'playbooks/p.yaml'), { files: sourceFiles(), tasks }) };
}

const OWN_PLAY = '- { name: Own, hosts: localhost }\n';

for (const name of ['site', 'k3s', 'rancher', 'restore', 'openstack-talos', 'openstack-k3s', 'cloudstack-rancher']) {
  test(`ichor.${name} comes from the package, and its plays belong to the importing playbook's folder`, () => {
    const { folder, plays, problems } = load({ 'playbooks/p.yaml': `- import_playbook: ichor.${name}` });
    assert.deepEqual(problems.map(brief), []);
    assert.ok(plays.length > 0);
    for (const { shipped, directory, position } of plays) {
      assert.deepEqual([shipped, directory], [true, join(folder, 'playbooks')]);
      assert.ok(position.file.startsWith(join(ROOT, 'playbooks')));
    }
  });
}

test("the project's ichor.site.yaml takes the place of the package's, in ichor.restore too, and may import it", () => {
  const { plays, problems } = load({
    'playbooks/p.yaml': `- import_playbook: ichor.restore\n${OWN_PLAY}`,
    'playbooks/ichor.site.yaml': `${OWN_PLAY}- import_playbook: ichor.site`,
  });
  assert.deepEqual(problems.map(brief), []);
  assert.deepEqual(
    plays.map(({ name, shipped }) => [name, shipped ?? false]),
    [
      ['Restore', true],
      ['Own', false],
      ['Talos cluster', true],
      ['Own', false],
    ],
  );
});

test('an unknown shipped playbook gets a suggestion, or the list', () => {
  const lines = ['stie', 'site.yaml', '../package'].map((name) => `- import_playbook: ichor.${name}`);
  const found = load({ 'playbooks/p.yaml': lines.join('\n') }).problems.map(brief);
  assert.match(found[0], /^p.yaml:1 there is no shipped playbook "ichor.stie" \| did you mean ichor.site\?/);
  assert.match(found[1], /^p.yaml:2 .*did you mean ichor.site\?/);
  assert.match(found[2], /^p.yaml:3 .*There are: .*ichor.k3s, /);
});

test("the tasks of a project's ichor.* role bear no prefix", async () => {
  const cwd = scratch({
    'p.yaml': [{ hosts: 'localhost', roles: ['ichor.talos_cluster', 'own'] }],
    'roles/ichor.talos_cluster/tasks/main.yaml': [{ name: 'Override', debug: {} }],
    'roles/own/tasks/main.yaml': [{ name: 'Mine', debug: {} }],
  });
  const run = expectExit(await ichor(['run', 'p.yaml', '--json'], { cwd }), 0);
  assert.deepEqual(
    run.tasks.map(({ task }) => task),
    ['Override', 'own : Mine'],
  );
});
