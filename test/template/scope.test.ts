import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { IchorError } from '../../lib/common/errors.ts';
import { createScope } from '../../lib/template/index.ts';
import { Computed, LazyMapping, OMIT } from '../../lib/template/types.ts';
import { PROJECT, scopeOf, surroundings, VARIABLES } from './support.ts';

const throwing = (error) => () => {
  throw error;
};

test('a higher layer wins, also inside the templates of a lower one', () => {
  const scope = scopeOf({ port: 1, url: 'host:{{ port }}', kept: 1 }, { port: 2, kept: null });
  assert.deepEqual(['url', 'kept', 'absent'].map(scope.get), ['host:2', null, undefined]);
});

test('what commands, lookups and computed values give is never rendered', () => {
  const text = '{{ 1 + 1 }}';
  const scope = scopeOf({ copy: '{{ out }}', unsafe: [{ a: new Computed(() => text) }] }, { out: { lines: [text] } });
  const templates = [
    '{{ copy.lines[0] }}',
    '{{ unsafe[0].a }}',
    "{{ lookup('vars', 'out').lines | first }}",
    "{{ lookup('env', 'TEMPLATE_TEST') }}",
    new Computed(() => text),
  ];
  for (const template of templates) assert.equal(scope.render(template), text);
  assert.equal(scope.render("{{ lookup('pipe', out.lines[0]) }}"), `ran ${text}`);
  assert.equal(scope.test("'{{ out.lines[0] }}' == '2'"), false);
});

test('only the parts of a value that are used are worked out', () => {
  const unread = new Computed(throwing(new Error('was read')));
  const scope = scopeOf({ a: { b: [1, unread], c: unread, d: '{{ 1 / 0 }}' }, same: '{{ a }}' });
  assert.deepEqual(scope.render("{{ [a.b[0], same.b[0], 'c' in a, a | length, (a | combine({'e': 2})).e] }}"), [
    1,
    1,
    true,
    3,
    2,
  ]);
});

test('what a computed value or a lazy mapping throws is never swallowed or reworded', () => {
  const error = new IchorError('must be observed first');
  const given = { later: new Computed(throwing(error)), hosts: new LazyMapping(() => ['a'], throwing(error)) };
  const scope = scopeOf({ through: '{{ later }}' }, given);
  const expressions = [
    'through | default(1)',
    'later is defined',
    "['a'] | map('extract', hosts)",
    'hosts.a is undefined',
    "lookup('vars', 'later', errors='ignore')",
  ];
  for (const expression of expressions)
    assert.throws(
      () => scope.evaluate(expression),
      (thrown) => thrown === error,
    );
});

test("another host's variables render in its own scope, lazily and with their types", () => {
  const other = scopeOf({ name: 'b', vm: { url: '{{ name }}:1', bad: '{{ missing }}' }, ratio: '{{ 2 / 1 }}' });
  const scope = scopeOf({ name: 'a' }, { other: other.asMapping() });
  assert.deepEqual(scope.evaluate("[other.vm.url, other.vm.bad | default('-'), other.ratio | string, other | list]"), [
    'b:1',
    '-',
    '2.0',
    ['name', 'vm', 'ratio'],
  ]);
});

test('a template changes only its own copy of a variable', () => {
  const variables = { list: [1], nested: { a: [] } };
  const scope = scopeOf(variables);
  const rendered = scope.render(['{{ list.append(2) }}{{ nested.a.append(3) }}{{ [list, nested] }}', '{{ list }}']);
  assert.deepEqual(rendered, [[[1, 2], { a: [3] }], [1]]);
  assert.deepEqual(variables, { list: [1], nested: { a: [] } });
});

test('omit is dropped inside collections and kept at the top', () => {
  assert.equal(scopeOf().render('{{ missing | default(omit) }}'), OMIT);
  assert.deepEqual(scopeOf({ gone: '{{ omit }}' }).render({ a: '{{ gone }}', b: ['{{ gone }}', 1] }), { b: [1] });
});

test('every text that is read is reported under each variable that it came through', () => {
  const heard = new Set();
  const values = { password: '{{ raw }}!', raw: 'a', tokens: '{{ {"k": ["b"]} }}' };
  const listenerFor = (name) => (value) => heard.add(`${name}=${value}`);
  createScope([{ values, templated: true }], { ...surroundings, listenerFor }).render(
    '{{ password }} {{ tokens.k[0] }}',
  );
  assert.deepEqual([...heard], ['raw=a', 'password=a!', 'tokens=b']);
});

test('a condition must be boolean', () => {
  const scope = scopeOf({ n: 1, on: true, rule: 'n == 1', word: 'a' }, { output: 'n == 1' });
  const holding = [true, 'on', '{{ on }}', '{{ rule }}', "'{{ word }}' == 'a'", "'\\t' | length == 1"];
  for (const condition of holding) assert.equal(scope.test(condition), true, String(condition));
  for (const condition of ['n', 'rule', 'none', '{{ n }}', '{{ output }}'])
    assert.throws(() => scope.test(condition), /must give true or false/);
  assert.throws(() => scope.test(' '), /is empty/);
  assert.throws(() => scope.test('{{ n }} == 1'), { hint: /without \{\{ \}\}/ });
});

test('an error names the cause, the template and a likely spelling', () => {
  const scope = scopeOf({ ...VARIABLES, url: 'http://{{ wrod }}' });
  assert.throws(() => scope.render('{{ url }}'), {
    message: "'wrod' is undefined, in: http://{{ wrod }}",
    hint: 'did you mean word?',
  });
  assert.throws(() => scope.render('{{ vms[0].memroy }}'), {
    message: /^vms\[0\] has no key 'memroy'/,
    hint: 'did you mean memory?',
  });
  assert.throws(() => scope.render('{{ word + 1 }}'), { message: /between str and int/, hint: /\| int/ });
  assert.throws(() => scope.render('{{ circle }}'), /defined in terms of itself/);
});

test('a template file is text, and its errors have its line', () => {
  const scope = scopeOf(VARIABLES);
  assert.equal(scope.renderText('{{ nodes }}\n', 'a.j2'), "['cp1', 'cp2', 'w1']");
  assert.equal(scope.renderText('{% if false %}a{% endif %}', 'a.j2'), '');
  assert.equal(scope.renderText("{{ 'a\\nb' }} {% include 'item.j2' %}", 'a.j2'), 'a\nb item 7');
  assert.throws(() => scope.renderText('a\n\n{{ 1 + }}', 'a.j2'), { position: { file: 'a.j2', line: 3 } });
  const position = { file: join(PROJECT, 'templates', 'broken.j2'), line: 2 };
  assert.throws(() => scope.render("{{ lookup('template', 'broken.j2') }}"), { position });
});

test('lookups reach the shell and the inventory through their surroundings', () => {
  const found = scopeOf().evaluate(
    "[query('lines', 'ls'), query('inventory_hostnames', 'a,b'), '~/.ssh' | expanduser, '$HOME/$NO' | expandvars]",
  );
  assert.deepEqual(found, [['ran ls'], ['a', 'b'], '/home/ops/.ssh', '/home/ops/$NO']);
});

test('where Ansible trips over itself, the template means what it says', () => {
  const scope = scopeOf({ pods: { items: [1] } });
  assert.deepEqual(scope.evaluate("[pods.items, pods.items() | length, ('a' if false) | default('b')]"), [[1], 1, 'b']);
  assert.equal(scope.render("{{ 'a' if false }}"), '');
});
