import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { assertAlike, sshHost } from './compare.ts';

const RUNS = Number(process.env.ICHOR_TEST_EDITS ?? 40);

const one = (...values) => fc.constantFrom(...values);
const LINES = ['a=1', 'a=2', 'b=1', '# a=1', '[main]', '', 'é=ü', '# BEGIN x', '# END x'];
const PATTERNS = ['^a=', '^b=(\\d)', '^\\[main\\]$', '=1$', '^nowhere', '^#?\\s*a', '\\w=ü'];
const text = fc
  .tuple(fc.array(one(...LINES), { maxLength: 6 }), one('\n', '\n', '\n', ''))
  .map(([lines, end]) => lines.join('\n') + end);
const some = (fields) => fc.record(fields, { requiredKeys: [] });
const anchor = fc.oneof(
  some({ insertafter: one('EOF', ...PATTERNS) }),
  some({ insertbefore: one('BOF', ...PATTERNS) }),
);
const merged = (...parts) => fc.tuple(...parts).map((all) => Object.assign({}, ...all));

const line = fc.record({ line: one('a=1', 'b=1', 'c=\\3', '[main]') });
const sought = fc.oneof(some({ regexp: one(...PATTERNS) }), some({ search_string: one('a=', '[main]', 'nowhere') }));

const EDITS = {
  lineinfile: fc.oneof(
    { weight: 4, arbitrary: merged(line, sought, anchor, some({ firstmatch: fc.boolean() })) },
    { weight: 1, arbitrary: merged(line, sought, fc.constant({ state: 'absent' })) },
    {
      weight: 1,
      arbitrary: fc.record({
        regexp: one('^(\\w)=1', '^(?P<k>a)='),
        line: one('\\1=9', 'a=1', '\\g<1>\\t'),
        backrefs: one(true),
      }),
    },
  ),
  replace: merged(
    fc.record({ regexp: one(...PATTERNS, '(\\w)=(\\d)', '^', '\\n+', '(?i)^A') }),
    some({ replace: one('x', '# \\g<0>', 'a=1\\n') }),
    // Bounds are seldom found in so short a file, and a case that changes nothing says little.
    fc.oneof(fc.constant({}), some({ after: one('\\[main\\]', 'a=1', '(a)=2'), before: one('b=1', '# END', '$') })),
  ),
  blockinfile: merged(
    fc.constant({ marker: '# {mark} x' }),
    fc.oneof(
      anchor,
      some({ insertafter: one('(?m)^a=1\\n.*1$', '(?m)^b') }),
      some({ insertbefore: one('(?m)^a=\\d') }),
    ),
    fc.record({ block: one('a=1', 'a=1\nb=1\n', 'x\n\n', ''), state: one('present', 'present', 'present', 'absent') }),
    some({ append_newline: fc.boolean(), prepend_newline: fc.boolean() }),
  ),
};

const show = (name) => ({ shell: `cd ~ && for f in ${name}; do echo "== $f $(stat -c %a "$f")"; cat "$f"; done` });

for (const [module, edits] of Object.entries(EDITS)) {
  test(`${module} makes of random files what Ansible's does`, async (t) => {
    const cases = fc.sample(fc.tuple(text, edits), { seed: 16, numRuns: RUNS });
    const write = { shell: cases.map(([content], index) => `printf %s '${content}' > ~/f${index}`).join('\n') };
    const steps = cases.map(([content, params], index) => ({
      name: JSON.stringify(content),
      [module]: { path: `~/f${index}`, ...params },
    }));
    const read = { shell: cases.map((_, index) => `cat ~/f${index}; printf '\\001'`).join('\n') };
    const split = {
      set_fact: { left: `{{ dict(range(${RUNS}) | map('string') | zip(r${RUNS + 1}.stdout.split('\u0001'))) }}` },
    };
    // Where before or after is not found, Ansible's msg goes on to quote a pattern of its own.
    const ignored = ['cmd', 'stdout', 'stdout_lines', ...(module === 'replace' ? ['msg'] : [])];
    const results = await assertAlike(sshHost(t), [write, ...steps, read, split], { ignored });
    assert.ok(results.filter(({ changed }) => changed).length > 5);
  });
}

test('the edits treat missing files, links, modes and checks as Ansible does', async (t) => {
  const steps = [
    {
      shell: 'cd ~; echo a=1 > real; ln -s real link; mkdir folder',
    },
    { lineinfile: { path: '~/none', line: 'a' } },
    { lineinfile: { path: '~/none', line: 'a', state: 'absent' } },
    { lineinfile: { path: '~/folder', line: 'a' } },
    { lineinfile: { path: '~/deep/er/new', line: 1.5, create: true } },
    { lineinfile: { path: '~/deep/er/new', line: 1.5, mode: 'o-r' } },
    { lineinfile: { dest: '~/link', value: 'b=2' } },
    { lineinfile: { path: '~/real', line: 'bad', validate: 'grep -q nowhere %s' } },
    { lineinfile: { path: '~/real', line: 'dry' }, check_mode: true },
    { replace: { path: '~/none', regexp: 'a' } },
    { replace: { path: '~/link', regexp: '=(\\d)', replace: '=\\1\\1' } },
    { replace: { path: '~/real', regexp: 'a', replace: '\\9' } },
    { blockinfile: { path: '~/none', block: 'a' } },
    { blockinfile: { path: '~/none', block: 'a', state: 'absent', create: true } },
    { blockinfile: { path: '~/made', content: 'a', create: true, marker_begin: '>', marker_end: '<' } },
    { ...show('real link deep/er/new made'), name: 'files' },
    { shell: 'cd ~; test -h link && test ! -e none' },
  ];
  await assertAlike(sshHost(t), steps, { ignored: ['path'] });
});
