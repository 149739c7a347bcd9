import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { expandHosts } from '../../lib/inventory/host-range.ts';
import { loadInventory } from '../../lib/inventory/index.ts';
import { matchPattern } from '../../lib/inventory/patterns.ts';
import { pythonLiteral } from '../../lib/inventory/python-literal.ts';
import { refusalsOf, SEEDED, sourceFiles } from '../playbook/support.ts';
import { scratch } from '../support/ichor.ts';

const runScript = async (path, args) => execFileSync(path, args, { encoding: 'utf8' });

function load(contents, executable = []) {
  const folder = scratch(contents);
  for (const name of executable) chmodSync(join(folder, name), 0o755);
  return loadInventory([folder], { files: sourceFiles(), runScript });
}

describe('inventories', () => {
  it('has only the implicit localhost without a source', async () => {
    const playbookDirectory = scratch({ 'group_vars/all.yml': 'a: 1' });
    const inventory = await loadInventory([], { files: sourceFiles(), runScript, playbookDirectory });
    assert.deepEqual([inventory.match('all'), inventory.match('localhost')], [[], ['localhost']]);
    assert.deepEqual(inventory.variables('localhost'), { a: 1, ansible_connection: 'local' });
  });

  it('tells YAML from INI by content, and skips what is no inventory', async () => {
    const junk = { '.ichor/lab/kubeconfig': '{', 'README.md': '[ x', 'hosts~': '[ x' };
    const inventory = await load({ a: '# note\nweb:\n  hosts:\n    w1:', b: 'd1:22 x=1', ...junk }, ['a', 'b']);
    assert.deepEqual(inventory.groups(), { all: ['d1', 'w1'], ungrouped: ['d1'], web: ['w1'] });
    assert.deepEqual([inventory.children('all'), inventory.ownHosts('web')], [['ungrouped', 'web'], ['w1']]);
  });

  it('asks a program for each host when it gives no _meta, and never renders the answer', async () => {
    const script = `#!/bin/sh\n[ $1 = --list ] && echo '{"g": ["h"]}' || echo '{"of": "'$2'", "raw": "{{ x }}"}'`;
    const { of, raw } = (await load({ script }, ['script'])).variables('h');
    assert.deepEqual([of, raw.read()], ['h', '{{ x }}']);
  });

  it('forgets its answers when a host is added', async () => {
    const inventory = await load({ hosts: 'a', 'group_vars/new.yml': 'x: 1' });
    assert.deepEqual([inventory.match('new'), inventory.variables('a')], [[], {}]);
    inventory.addHost('a', ['new'], { z: 2 });
    assert.deepEqual([inventory.match('new'), inventory.variables('a')], [['a'], { x: 1, z: 2 }]);
    assert.deepEqual(inventory.groupNames('a'), ['new']);
  });

  for (const [name, contents, ...expected] of [
    [
      'every mistake of an INI file',
      { hosts: '[web]\nw[3:1]\nw x\nw y="\n[a b]\n[web:var]\n[wbe:vars]\nx=1\n[web:children]\nweb' },
      ...[/:2 .*ends before/, /:3 expected name=value/, /:4 a quote/, /:5 .*section/, /:6 unknown kind/],
      ...[/:10 .*contain itself/, /:7 .*not declared.*did you mean web/],
    ],
    [
      'every mistake of a YAML file and its variables',
      { 'h.yml': 'a:\n  host:\n  hosts: [x]\nb: 1', 'group_vars/a.yml': 'x: {{ y }}', 'group_vars/b/c.yml': '- 1' },
      ...[/h.yml:2 .*did you mean hosts/, /h.yml:3 .*not a list/, /h.yml:4 b must be a mapping/],
      ...[/a.yml:1 .*quotes/, /c.yml:1 .*mapping/],
    ],
    ['absurd ranges', { hosts: 'a[0:99999999999]\nb[0:999][0:999]' }, /:1 .*more than 10000/, /:2 .*more than 10000/],
    ['a plugin', { 'p.yml': 'plugin: community.proxmox.proxmox' }, /does not support .*inventory plugin/],
    ['a script that cannot run', { 'list.py': '#!/usr/bin/python3\nprint(1)' }, /chmod \+x/],
    ['a shadowed file', { 'group_vars/all.yml': '', 'group_vars/all/a.yml': '' }, /all.yml would be ignored/],
  ]) {
    it(`reports ${name}`, async () => {
      const found = await refusalsOf(() => load(contents));
      assert.equal(found.length, expected.length, found.join('\n'));
      for (const [index, pattern] of expected.entries()) assert.match(found[index], pattern);
    });
  }
});

describe('inventory properties', () => {
  it('a range names each step between its ends', () => {
    const property = fc.property(fc.nat(99), fc.nat(200), fc.integer({ min: 1, max: 9 }), (first, span, step) => {
      const pad = (number) => String(number).padStart(3, '0');
      const names = [];
      for (let at = first; at <= first + span; at += step) names.push(`n${pad(at)}.lab`);
      assert.deepEqual(expandHosts(`n[${pad(first)}:${pad(first + span)}:${step}].lab:22`), { names, port: 22 });
    });
    fc.assert(property, SEEDED);
  });

  it('a pattern is union, then intersection, then difference, in whatever order it is written', () => {
    const all = ['h1', 'h2', 'h3', 'h4', 'h5'];
    const group = fc.subarray(all);
    const terms = fc.shuffledSubarray(['a', 'b', '&c', '!d'], { minLength: 4 });
    const property = fc.property(fc.record({ a: group, b: group, c: group, d: group }), terms, (groups, order) => {
      const { a, b, c, d } = groups;
      const wanted = all.filter((host) => [...a, ...b].includes(host) && c.includes(host) && !d.includes(host));
      const members = { hosts: new Map(all.map((host) => [host, {}])), groups };
      for (const separator of [':', ', '])
        assert.deepEqual(matchPattern(order.join(separator), members).sort(), wanted);
    });
    fc.assert(property, SEEDED);
  });

  it('a Python literal reads back', () => {
    const leaf = fc.oneof(fc.integer(), fc.string());
    const value = fc.oneof(leaf, fc.array(leaf), fc.dictionary(fc.string(), fc.array(leaf), { noNullPrototype: true }));
    fc.assert(
      fc.property(value, (data) => assert.deepEqual(pythonLiteral(JSON.stringify(data)), data)),
      SEEDED,
    );
  });

  it('any INI text loads or is refused by line', async () => {
    const piece = fc.constantFrom(...'a|b|[|]|:|1|\n|\n| |=|"|\\|#|(|{|[a]|[a:vars]|[b:children]'.split('|'));
    const property = fc.asyncProperty(fc.array(piece, { maxLength: 16, size: 'max' }), async (pieces) => {
      for (const refusal of await refusalsOf(() => load({ 'h.ini': pieces.join('') }))) {
        assert.match(refusal, /^h.ini:\d+ (expected|a quote|this is|unknown kind|the (group|range)|".*" is not)/);
      }
    });
    await fc.assert(property, SEEDED);
  });
});
