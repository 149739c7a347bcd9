import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { AWKWARD_NAME } from '../../builtin/support.ts';
import { atEnd } from '../../support/cleanup.ts';
import { scratch } from '../../support/ichor.ts';
import { programOnPath } from '../../support/programs.ts';
import { assertAlike, assertConverges, onHost, sshHost } from './compare.ts';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');

function archives() {
  const folder = scratch({ 'tool-1/bin/run': '#!/bin/sh\n', 'tool-1/doc/read me': 'text\n' });
  const script =
    'chmod 755 tool-1/bin/run; ln -s bin/run tool-1/run; find tool-1 -exec touch -h -d 2020-01-02 {} +; tar czf t.tgz --sort=name tool-1; zip -qr t.zip tool-1/doc';
  execFileSync('sh', ['-ec', script], { cwd: folder });
  return Object.fromEntries(['t.tgz', 't.zip'].map((name) => [`files/${name}`, readFileSync(join(folder, name))]));
}

const FILES = archives();

async function serve(t) {
  const pages = {
    '/one': 'one\n',
    '/two': 'two\n',
    '/SUMS': `${sha256('x')}  x\n${sha256('two\n')} *two\n`,
    '/t.tgz': FILES['files/t.tgz'],
  };
  const server = createServer(({ url, headers }, response) => {
    const answer = (status, head = {}, body = '') =>
      response.writeHead(status, { 'content-length': Buffer.byteLength(body), ...head }).end(body);
    if (url === '/moved') return answer(302, { location: '/two' });
    if (url === '/named')
      return answer(200, { 'content-disposition': 'attachment; filename="../given.txt"' }, 'named\n');
    if (url === '/always') return answer(200, {}, 'always\n');
    if (url === '/echo') return answer(200, {}, headers['x-token']);
    if (url === '/private')
      return headers.authorization === `Basic ${btoa('me:p"a\\ss')}`
        ? answer(200, {}, 'in\n')
        : answer(401, { 'www-authenticate': 'Basic realm="r"' });
    if (!pages[url]) return answer(404);
    return headers['if-modified-since'] ? answer(304) : answer(200, {}, pages[url]);
  }).listen(0, '127.0.0.1');
  atEnd(t, () => server.close().closeAllConnections());
  await once(server, 'listening');
  return { base: `http://127.0.0.1:${server.address().port}`, pages };
}

const LISTING = {
  shell: 'cd ~/out; find . -printf "%p %y %m %l\\n" | sort; find . -type f | sort | xargs -d "\\n" tail -vn +1',
};

function downloads(base) {
  const get = (path, dest, more = {}) => ({ get_url: { url: base + path, dest: `~/out/${dest}`, ...more } });
  return [
    { shell: 'mkdir -p ~/out/in' },
    get('/one', 'a', { mode: '0700' }),
    get('/two', 'a'),
    get('/one', 'a', { mode: '0600', force: true }),
    get('/always', 'a'),
    get('/two', 'a', { force: true }),
    get('/two', 'a', { force: true }),
    get('/missing', 'a', { checksum: `sha256:${sha256('two\n')}` }),
    get('/one', 'a', { checksum: `sha256:${sha256('one\n').toUpperCase()}` }),
    get('/two', 'a', { checksum: `sha256:${sha256('else')}` }),
    get('/two', 'b', { checksum: `sha256:${base}/SUMS` }),
    get('/missing', 'c'),
    get('/one', 'no/folder'),
    get('/moved', 'in'),
    get('/named', 'in/'),
    get('/named', 'in/'),
    get('/private', 'd'),
    get('/private', 'd', { url_username: 'me', url_password: 'p"a\\ss' }),
    get('/echo', 'e', { headers: { 'X-Token': 'a "b" $c' } }),
    LISTING,
  ];
}

const OF_THE_DOWNLOAD = ['src', 'md5sum', 'checksum_dest'];

test("get_url leaves the files and results that Ansible's does", async (t) => {
  await assertAlike(sshHost(t), downloads((await serve(t)).base), { ignored: OF_THE_DOWNLOAD });
});

test('get_url does the same with wget as with curl', async (t) => {
  const steps = downloads((await serve(t)).base).map((step) => ({ ...step, ignore_errors: true }));
  const tools = scratch();
  for (const name of readdirSync('/usr/bin').filter((each) => each !== 'curl'))
    symlinkSync(join('/usr/bin', name), join(tools, name));
  programOnPath('wget');
  const outcomes = [];
  for (const environment of [{}, { PATH: tools }]) {
    const { results } = await onHost((await sshHost(t)()).vars)(steps, { play: { environment } });
    outcomes.push(
      results.map(({ changed, failed, status_code, stdout }) => ({ changed, failed, status_code, stdout })),
    );
  }
  assert.deepEqual(outcomes[1], outcomes[0]);
});

test("unarchive leaves the files and results that Ansible's does", async (t) => {
  const { base } = await serve(t);
  const unpack = (src, dest, more = {}) => ({ unarchive: { src, dest: `{{ home }}/out/${dest}`, ...more } });
  const steps = [
    { shell: 'mkdir -p ~/out/a ~/out/b ~/out/c ~/out/d ~/out/z' },
    unpack('t.tgz', 'a', { list_files: true }),
    unpack('t.tgz', 'a'),
    { shell: 'cd ~/out/a/tool-1; echo edited > bin/run; echo mine > other' },
    unpack('t.tgz', 'a'),
    unpack('t.tgz', 'none'),
    unpack('t.tgz', 'b', { creates: '{{ home }}/out/a' }),
    unpack(`${base}/t.tgz`, 'b', { remote_src: true, extra_opts: ['--strip-components=1'], mode: 'u=rwX,go=' }),
    unpack('t.tgz', 'c', { exclude: ['tool-1/doc'] }),
    unpack('t.tgz', 'd', { include: ['tool-1/bin/run'] }),
    unpack('t.zip', 'z'),
    unpack('t.zip', 'z'),
    unpack('{{ home }}/out/a/tool-1/other', 'z', { remote_src: true }),
    LISTING,
  ];
  // Where `creates` exists Ansible calls the task skipped.
  await assertAlike(sshHost(t), steps, {
    files: FILES,
    ignored: ['src', 'handler', 'extract_results', 'msg', 'skipped'],
  });
});

test("fetch, find, stat, raw and script give the results that Ansible's do", async (t) => {
  const find = (params) => [
    { find: { paths: '{{ home }}/out', ...params }, no_log: true },
    { set_fact: { found: '{{ (vars["r" ~ (at | int)].files | sort(attribute="path")) }}' } },
  ];
  const searches = [
    {},
    { recurse: true, patterns: '*.log,*.txt', excludes: ['b*'] },
    { recurse: true, file_type: 'any', hidden: true, depth: 2 },
    { file_type: 'link' },
    { recurse: true, follow: true, patterns: ['[a-c]\\.l'], use_regex: true },
    { recurse: true, age: '1w', get_checksum: true },
    { recurse: true, age: '-1d', size: '1k' },
    { recurse: true, contains: 'w.rd' },
    { recurse: true, contains: 'ord', read_whole_file: true },
    { recurse: true, mode: '0600' },
    { paths: ['{{ home }}/none', '{{ home }}/out/sub'] },
  ];
  const tree = `mkdir -p ~/out/sub/deep; cd ~/out; echo word > a.log; echo b > b.txt; touch .hidden; seq 999 > sub/c.log; echo x > sub/deep/d
    chmod 600 b.txt; touch -d 2020-01-02 a.log; ln -s sub link; ln -s nowhere dangling; mkfifo pipe`;
  const steps = [
    { shell: tree },
    ...searches.flatMap((params, index) => find(params).map((step) => ({ ...step, vars: { at: 1 + 2 * index } }))),
    ...['a.log', 'sub', 'link', 'dangling', 'pipe', 'none'].map((name) => ({ stat: { path: `~/out/${name}` } })),
    { stat: { path: '~/out/link', follow: true, get_mime: false, get_attributes: false } },
    { stat: { path: '/dev/null' } },
    { fetch: { src: '{{ home }}/out/a.log', dest: 'got/', flat: true } },
    { fetch: { src: '{{ home }}/out/a.log', dest: 'got/', flat: true } },
    { fetch: { src: '/etc/debian_version', dest: 'all' } },
    { fetch: { src: '{{ home }}/out/none', dest: 'all' } },
    { fetch: { src: '{{ home }}/out/none', dest: 'all', fail_on_missing: false } },
    { fetch: { src: '{{ home }}/out/sub', dest: 'all' } },
    { shell: 'find got all -type f | sort | xargs tail -vn +1', delegate_to: 'localhost' },
    { raw: 'echo "a  b"; exit 0' },
    { raw: 'exit 3' },
    { script: 'say.sh "one two" three' },
    { script: { cmd: 'say.sh', creates: '/etc' } },
  ];
  const times = ['inode', 'atime', 'mtime', 'ctime', 'version'];
  // Ansible's raw and script have a terminal, and the order of `files` is the disk's.
  const ignored = [
    ...times,
    'files',
    'examined',
    'skipped_paths',
    'md5sum',
    'remote_md5sum',
    'stdout',
    'stderr',
    'stderr_lines',
    'msg',
    'skipped',
  ];
  await assertAlike(sshHost(t), steps, { files: { 'files/say.sh': '#!/bin/sh\nprintf "%s\\n" "$@"\n' }, ignored });
});

test('downloads and archives are planned truly, settle, and mend drift', async (t) => {
  const { base, pages } = await serve(t);
  const { vars, own } = await sshHost(t)();
  const play = onHost(vars, FILES);
  const tasks = [
    { get_url: { url: `${base}/one`, dest: `~/${AWKWARD_NAME}`, force: true, mode: '0640' } },
    { unarchive: { src: 't.tgz', dest: '~', mode: 'g+w' } },
    { fetch: { src: '/etc/debian_version', dest: 'version', flat: true } },
  ];
  await assertConverges(play, tasks);
  pages['/one'] = 'newer\n';
  writeFileSync(join(own, 'tool-1/bin/run'), 'edited');
  writeFileSync(join(play.folder, 'version'), 'edited');
  assert.equal((await assertConverges(play, tasks)).length, 3);
  assert.equal(readFileSync(join(own, AWKWARD_NAME), 'utf8'), 'newer\n');

  const escaping = await play([{ unarchive: { src: 't.tgz', dest: '~', extra_opts: ['-C', '/'] } }], { code: 1 });
  assert.match(escaping.output, /act outside dest/);
  const missing = await play([{ get_url: { url: `${base.replace('//', '//me:hunter22@')}/none`, dest: '~/x' } }], {
    code: 2,
  });
  assert.equal(missing.results[0].status_code, 404);
  assert.doesNotMatch(missing.output, /hunter22/);
});
