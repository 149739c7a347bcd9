import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { ROOT } from './support/ichor.ts';

/** What each part may import, besides itself, lib/common and packages. The command line may import anything. */
const MAY_IMPORT = {
  'lib/common/': [],
  'lib/template/': [],
  'lib/sdk/': [],
  'lib/lock/': [],
  'lib/secrets/': ['lib/sdk/', 'lib/lock/'],
  'lib/playbook/': ['lib/template/'],
  'lib/inventory/': ['lib/template/', 'lib/playbook/'],
  'lib/engine/': ['lib/template/', 'lib/playbook/', 'lib/inventory/', 'lib/secrets/', 'lib/sdk/'],
  'lib/report/': ['lib/engine/model/events.ts', 'lib/secrets/redactor.ts'],
  'lib/clients/': ['lib/sdk/index.ts'],
  'lib/sandbox/': [],
  'tasks/': ['lib/sdk/index.ts', 'lib/clients/'],
};

const sources = ['lib', 'tasks']
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith('.ts'))
  .map((file) => {
    const text = readFileSync(join(ROOT, file), 'utf8');
    const found = [...text.matchAll(/(?:\bfrom |\bimport\(|^import )'([^']+)'/gm)].map(([, name]) => name);
    return { file, text, imports: found.map((name) => (name.startsWith('.') ? join(dirname(file), name) : name)) };
  });

const under = (...folders) => sources.filter(({ file }) => folders.some((folder) => file.startsWith(folder)));

test('imports run one way', () => {
  const backwards = Object.entries(MAY_IMPORT).flatMap(([part, others]) => {
    assert.ok(under(part).length > 0, part);
    const allowed = (name) =>
      !/^(lib|tasks|test)\//.test(name) || [part, 'lib/common/', ...others].some((start) => name.startsWith(start));
    return under(part).flatMap(({ file, imports }) =>
      imports.filter((name) => !allowed(name)).map((name) => `${file} -> ${name}`),
    );
  });
  assert.deepEqual(backwards, []);
});

test('the engine names no outside system', () => {
  const naming = under('lib/engine/').filter(({ text }) =>
    /proxmox|talos|kubernetes|openstack|cloudstack|k3s|helm/i.test(text),
  );
  assert.deepEqual(
    naming.map(({ file }) => file),
    [],
  );
});

test('tasks and clients do not know of the sandbox', () => {
  assert.deepEqual(
    under('tasks/', 'lib/clients/')
      .filter(({ text }) => /(?<!--)sandbox/i.test(text))
      .map(({ file }) => file),
    [],
  );
});

test('tasks and the engine neither open connections nor start programs themselves', () => {
  const reaching = under('tasks/', 'lib/engine/', 'lib/playbook/', 'lib/inventory/', 'lib/template/').filter(
    ({ imports }) => imports.some((name) => /^(undici|ssh2|node:(https?|http2|tls|child_process))$/.test(name)),
  );
  assert.deepEqual(
    reaching.map(({ file }) => file),
    [],
  );
});
