// The simulated shell is held to the real one: each script must give the same output and exit code in both.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { Files } from '../../../lib/sandbox/linux/files.ts';
import { programsOf } from '../../../lib/sandbox/linux/programs/index.ts';
import { Shell } from '../../../lib/sandbox/linux/shell/index.ts';
import { bytesOf, Input, textOf } from '../../../lib/sandbox/linux/shell/streams.ts';
import { Tree } from '../../../lib/sandbox/linux/tree.ts';
import { scratch } from '../../support/ichor.ts';

const INPUT = 'first line\nsecond\nthird';
const SCRIPTS = String.raw`
a='x  y'; printf '[%s]' $a "$a" '$a' "\$a" a\ b "" $none "é"
set -- "a b" c; for x in "$@"; do printf '[%s]' "$x"; done; for x; do echo "$x"; done; shift; echo $# "$1"
set --; for x in "$@"; do echo never; done; echo "<$*>"
p=/a/b.tar.gz; echo "@{p%.*} @{p%%.*} @{p#*/} @{p##*/} @{q-unset} @{p:+set}"; e=; echo "[@{e-x}] [@{e:-x}]"
echo "$(echo "a $(echo b)"; echo; echo)." $(( (1 + 2) * 3 - 7 % 4 )) $(printf %o $((0666 & ~022)))
set -e; false || echo or; ! true; false && echo no; if false; then :; fi; echo alive; (false; echo no); echo dead
set -e; f() { false; echo goes on; }; f && echo tested; x=$(exit 3); echo dead
set -u; echo $nothing; echo dead
f() { return 4; echo no; }; f; echo $?; (exit 5); echo $?; false | true; echo $?; exit 7
for x in a.txt b/c '*' ''; do case $x in *.txt | *.md) echo text ;; b/?) echo short ;; "*") echo star ;; *) echo other ;; esac; done
i=0; while :; do i=$((i + 1)); [ $i -eq 2 ] && continue; [ $i -gt 3 ] && break; echo $i; done; until true; do :; done
if [ a = b ]; then echo 1; elif [ ! -z x ]; then echo 2; else echo 3; fi
read -r one rest; echo "$rest|$one"; IFS= read -r line; echo "$line"; cat
echo 'a b c' | { read -r _ x _; echo $x; }; x=1; echo | x=2; (x=3); echo $x
a=1; export b=2; c=3 sh -c 'echo "$a|$b|$c|$1"' zero one; echo "[$c]"
trap 'echo bye' EXIT; eval 'echo "$(echo hi)"'; exit 2
echo one > f; echo two >> f; { cat < f; cat missing; } 2>/dev/null > g; echo $?; cat g; sh -c 'echo err >&2' 2>&1
mkdir -p d/e; touch d/a d/b d/.h; echo d/* d/[a] d/none* "d/*"; mv d m; rm m/a; rm m/e 2>/dev/null; echo $? m/*
mkdir d; echo x > d/f; ln -s d l; cat l/f; readlink l; [ -h l ] && [ -d l ] && rm -rf l; ls d; cd d; cat ../d/f
echo '#!/bin/sh' > s; echo 'echo "$1"' >> s; [ -x s ] || chmod 755 s; cp s t; ./t ran; exec ./s last; echo no
printf 'b 1\na 2\nb 1\n' > f; sort -u f; sort -r -k 2 f; grep -v a f; sed 's|b|c|g' f; head -n 1 f; base64 < f | tr -d '\n'
no-such-program 2>/dev/null; echo $?; command -v no-such-program >/dev/null || echo none # comment
if true; then echo unfinished
`;

async function simulated(script, user = 'root') {
  const files = new Files(new Tree({ read: () => undefined }, 'disk'));
  files.put('/secret/file', 'hidden');
  files.change('/secret', { mode: 0o700 });
  const seen = { stdout: '', stderr: '' };
  const [print, complain] = ['stdout', 'stderr'].map((name) => (text) => {
    seen[name] += textOf(text);
  });
  const session = { programs: programsOf({}), signal: new AbortController().signal };
  const shell = new Shell(session, files.as(user), { input: new Input(INPUT), print, complain });
  const status = await shell.live(() => shell.evaluate(bytesOf(script)));
  return { status, ...seen };
}

test('scripts do what they do in a real sh', async () => {
  for (const script of SCRIPTS.replaceAll('@{', '${').trim().split('\n')) {
    const env = { PATH: process.env.PATH, LC_ALL: 'C' };
    const real = spawnSync('/bin/sh', ['-c', script], { cwd: scratch(), env, input: INPUT, encoding: 'utf8' });
    const { status, stdout } = await simulated(script);
    // Shells differ in the code with which they end at a mistake.
    const sameEnd = status === real.status || (status === 2 && real.status > 0);
    assert.deepEqual([script, stdout, sameEnd], [script, real.stdout, true]);
  }
});

test('what is not simulated fails and says so', async () => {
  for (const script of ['cat <<END', 'sleep 1 &', 'echo `id`', 'rm -v x', 'apt-get update', 'f() { f; }; f']) {
    const { status, stderr } = await simulated(script);
    assert.notEqual(status, 0, script);
    assert.match(stderr, /sandbox|recursion/, script);
  }
});

test("an ordinary user can neither read nor change what is root's", async () => {
  for (const script of ['cat /secret/file', 'touch /new', 'rm -r /secret', 'chmod 777 /secret']) {
    assert.match((await simulated(script, 'ubuntu')).stderr, /Permission denied|not permitted/, script);
  }
});
