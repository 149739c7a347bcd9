import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { expectExit, ichor, ROOT, scratch } from '../../support/ichor.ts';
import { assertSameEvents } from './compare.ts';
import { forEachRelease, link, manifestOf } from './releases.ts';

const missingFrom = (now, then) => then.filter((name) => !now.includes(name));

/** Each command, and each spelling of its flags, such as `run -i VALUE` and `run --check`. */
async function flagsOf(command, words = []) {
  const help = expectExit(await command([...words, '--help']), 0).stdout;
  const flags = [...help.matchAll(/^ {2}(-[\w-]+(?:, -[\w-]+)*)( <)?/gm)].flatMap(([, spellings, takesValue]) =>
    spellings.split(', ').map((flag) => [...words, flag, ...(takesValue ? ['VALUE'] : [])].join(' ')),
  );
  const [, commands = ''] = help.split('\nCommands:\n');
  for (const [, name] of commands.matchAll(/^ {2}(?!help\b)([a-z][\w-]*)/gm)) {
    flags.push(...(await flagsOf(command, [...words, name])));
  }
  return flags;
}

/** The values that each of the package's entry points exports, such as `. defineTask`. */
async function exportsOf(root) {
  const names = [];
  for (const [entry, { default: file }] of Object.entries(manifestOf(root).exports)) {
    const module = file ? await import(pathToFileURL(join(root, file)).href) : {};
    names.push(entry, ...Object.keys(module).map((name) => `${entry} ${name}`));
  }
  return names;
}

function usersProject() {
  const cwd = scratch();
  cpSync(join(ROOT, 'test/fixtures/release'), cwd, { recursive: true });
  return {
    cwd,
    run: async (command, code, ...flags) =>
      expectExit(await command(['run', 'play.yaml', '--json', ...flags], { cwd }), code),
    notes: () => readdirSync(join(cwd, 'ichor-lab')).sort(),
  };
}

function tsc(cwd, ...args) {
  const program = join(ROOT, 'node_modules/typescript/bin/tsc');
  const { status, stdout, stderr } = spawnSync(process.execPath, [program, ...args], { cwd, encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
}

await forEachRelease((old) => {
  test('each of its commands and flags is still there', async () => {
    const then = await flagsOf(old.ichor);
    assert.deepEqual(missingFrom(then, ['--version', 'run -i VALUE', 'run --check', 'init --playbook VALUE']), []);
    assert.deepEqual(missingFrom(await flagsOf(ichor), then), []);
  });

  test('each of its exports is still there', async () => {
    const then = await exportsOf(old.root);
    assert.ok(then.includes('. defineTask'));
    assert.deepEqual(missingFrom(await exportsOf(ROOT), then), []);
  });

  test("a user's task and action give the same events and exit codes as they did", async () => {
    const [then, now] = [usersProject(), usersProject()];
    for (const [code, ...flags] of [
      [3, '--check', '--fail-on-drift'],
      [0],
      [0],
      [2, '-e', 'least=3'],
      [3, '-e', 'second=absent'],
      [0, '-e', 'second=absent', '--allow', 'destroy'],
    ]) {
      const runs = await Promise.all([now.run(ichor, code, ...flags), then.run(old.ichor, code, ...flags)]);
      const [events, oldEvents] = [now, then].map(({ cwd }, index) =>
        JSON.parse(JSON.stringify(runs[index].events).replaceAll(cwd, '')),
      );
      assertSameEvents(events, oldEvents);
    }
    assert.deepEqual(now.notes(), ['first']);
    assert.equal(readFileSync(join(now.cwd, 'ichor-lab/first'), 'utf8'), 'HELLOHELLO');
  });

  test("its plan to prune something whose id is not the change's resource is applied, and allows no more", async () => {
    const project = usersProject();
    await project.run(old.ichor, 0, '-e', '{"others": ["third", "fourth"]}');
    const keepingFourth = ['-e', '{"others": ["fourth"]}'];
    await project.run(old.ichor, 0, '--save-plan', 'plan.json', ...keepingFourth);

    assert.match((await project.run(ichor, 1, '--plan', 'plan.json')).stderr, /not in the plan: delete note fourth/);
    assert.deepEqual(project.notes(), ['first', 'fourth', 'second', 'third']);
    await project.run(ichor, 0, '--plan', 'plan.json', ...keepingFourth);
    assert.deepEqual(project.notes(), ['first', 'fourth', 'second']);
    assert.deepEqual((await project.run(ichor, 0, ...keepingFourth)).changes, []);
  });
});

test("a user's task and action, which use all that was released, type-check against today's declarations", () => {
  const { cwd } = usersProject();
  const installed = join(cwd, 'node_modules/ichor');
  tsc(ROOT, '-p', 'tsconfig.types.json', '--outDir', join(installed, 'dist/types'));
  cpSync(join(ROOT, 'package.json'), join(installed, 'package.json'));
  for (const name of Object.keys(manifestOf(ROOT).dependencies)) {
    link(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  }
  tsc(cwd);
});
