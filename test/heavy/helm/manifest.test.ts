import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, writeFiles } from '../../support/ichor.ts';
import { Cluster, listed } from './support.ts';

const cluster = await Cluster.start(thisFile);

const object = (kind, name, rest, apiVersion = 'v1') => ({ apiVersion, kind, metadata: { name }, ...rest });
const inNamespace = (namespace, objects, more) => ({
  'ensure-manifest': { namespace, definition: [...objects, object('Namespace', namespace)], ...more },
});
function deployment(image, app = 'web') {
  const containers = [{ name: 'main', image, resources: { requests: { cpu: 0.5 } } }];
  const template = { metadata: { labels: { app } }, spec: { containers } };
  return object('Deployment', 'web', { spec: { selector: { matchLabels: { app } }, template } }, 'apps/v1');
}

test('objects are made, left alone, put right, trimmed and removed', async () => {
  const task = (data, more) =>
    inNamespace('life', [object('ConfigMap', 'settings', { data }), deployment('web:1')], more);
  const made = await cluster.converge(task({ a: '1', b: '2' }, { wait: true }));
  assert.deepEqual(listed(made), [
    'create Namespace life',
    'create ConfigMap life/settings',
    'create Deployment life/web',
  ]);

  await cluster.patch('life', 'deploy/web', { spec: { replicas: 4 } });
  await cluster.patch('life', 'cm/settings', { data: { a: 'edited', theirs: 'kept' } });
  const { changes } = await cluster.converge(task({ a: '1' }), ['--diff']);
  assert.deepEqual(
    changes.map(({ field, from, to }) => [field, from, to]),
    [
      ['data.a', 'edited', '1'],
      ['data.b', '2', undefined],
    ],
  );
  assert.match(changes[0].diff.before, /a: edited/);
  assert.deepEqual((await cluster.get('life', 'cm/settings')).data, { a: '1', theirs: 'kept' });
  assert.equal((await cluster.get('life', 'deploy/web')).spec.replicas, 4);

  assert.deepEqual((await cluster.run(task({}, { state: 'absent' }), [], 3)).writes, []);
  await cluster.converge(task({}, { state: 'absent' }), ['--allow', 'destroy']);
  assert.equal(await cluster.get('life', 'ns/life'), undefined);
});

test('files and templates give a CRD and its object in one task, which kubernetes-info reads back', async () => {
  writeFiles(cluster.cwd, {
    'files/crd.yaml': `\ufeff${readFileSync(join(cluster.cwd, 'charts/shop/crds/shelves.yaml'), 'utf8').replaceAll('\n', '\r\n')}---\r\n`,
    'templates/shelf.j2':
      'apiVersion: shop.example.com/v1\nkind: Shelf\nmetadata: {name: top}\nspec: {width: {{ 2 * 2 }}, lit: yes, mode: 0644, at: 12:30}\n',
  });
  await cluster.converge({ 'ensure-manifest': { template: 'shelf.j2', src: 'crd.yaml' } });
  const { tasks } = await cluster.run({ 'kubernetes-info': { api_version: 'shop.example.com/v1', kind: 'Shelf' } });
  assert.deepEqual(
    tasks[0].result.resources.map(({ spec }) => spec),
    [{ width: 4, lit: true, mode: 420, at: '12:30' }],
  );
});

test("someone else's object needs adoption, destroy leaves it, and a Secret's data is never shown", async () => {
  await cluster.kubectl('create', 'secret', 'generic', 'till', '--from-literal=pin=hush-hush-old');
  const task = {
    'ensure-manifest': { definition: object('Secret', 'till', { stringData: { pin: 'hush-hush-new' } }) },
  };
  const destroy = async () =>
    expectExit(await cluster.site.ichor(cluster.argsFor(task, ['--allow', 'destroy'], 'destroy')), 0);
  const held = await cluster.run(task, ['--diff', '-vvv'], 3);
  assert.deepEqual([held.writes, (await destroy()).writes], [[], []]);
  const adopted = await cluster.converge(task, ['--allow', 'adopt', '--diff', '-vvv']);
  assert.ok(listed(adopted).includes('update Secret default/till data.pin'));
  assert.doesNotMatch(held.output + adopted.output, new RegExp(`hush|${btoa('hush-hush')}`));
  assert.deepEqual(listed(await destroy()), ['delete Secret default/till']);
});

test('what the server would refuse fails before anything of the task is applied', async () => {
  await cluster.run(inNamespace('refusals', [deployment('web:1')]));
  const fine = object('ConfigMap', 'fine');
  const cases = [
    [[fine, object('ConfigMap', 'typo', { dta: {} })], /ConfigMap refusals\/typo is refused: .*dta/],
    [[fine, deployment('web:1', 'other')], /immutable.*replaces nothing/s],
    [[fine, object('Gadget', 'one')], /no kind Gadget in v1/],
    [[fine, { ...fine, metadata: { name: 'lost', namespace: 'nowhere' } }], /namespace nowhere .* does not exist/],
    [[fine, fine], /given twice/],
    [[fine, { kind: 'ConfigMap', metadata: { name: 'x' } }], /object 2 of definition has no valid apiVersion/],
  ];
  const run = await cluster.run(
    cases.map(([objects]) => ({ ...inNamespace('refusals', objects), ignore_errors: true })),
  );
  for (const [index, [, pattern]] of cases.entries()) assert.match(run.errors[index], pattern);
  assert.deepEqual(run.writes, []);
});

test('a wait ends when a Job and a StatefulSet are done', async () => {
  await cluster.converge({ 'ensure-manifest': { src: 'charts/depot/templates/all.yaml', wait: true, timeout: 120 } });
  assert.equal((await cluster.get('default', 'job/migrate')).status.succeeded, 1);
});

test('a wait that runs out names the object', async () => {
  const { errors } = await cluster.run(
    inNamespace('waits', [deployment('web:missing')], { wait: true, timeout: 1 }),
    [],
    2,
  );
  assert.match(errors[0], /gave up waiting .*Deployment waits\/web has not started to roll out/);
});
