import { type HostWriter, readHost, sh, writeHost } from '../../lib/clients/host/index.ts';
import { type Change, defineTask } from '../../lib/sdk/index.ts';
import {
  ATTRIBUTE_RETURNS,
  attributeChanges,
  attributeResult,
  attributeScript,
  chmodDigits,
  creation,
  fileId,
  folderScript,
  wantedMode,
} from './files/attributes.ts';
import { asOperand, surveyContents } from './files/inspect.ts';
import { showMode } from './files/mode.ts';
import { type Node, type NodeParams, nodeParams, observeNode } from './files/node.ts';
import { plannedFiles } from './files/planned.ts';

const LONG = { timeoutMs: 3_600_000 };

function touchFlags({ access_time, modification_time }: NodeParams): string[] {
  return [...(access_time === 'preserve' ? [] : ['-a']), ...(modification_time === 'preserve' ? [] : ['-m'])];
}

function contentChanges(params: NodeParams, { resource, contents, found }: Node): Change[] {
  const differing = contents.flatMap((stat) => attributeChanges(resource, params, stat, found.umask));
  return [...new Set(differing.map(({ field }) => field))].map((field) => {
    const values = (side: 'from' | 'to'): string =>
      [...new Set(differing.filter((change) => change.field === field).map((change) => change[side]))].join(', ');
    return {
      action: 'update',
      resource,
      field: `${field} within`,
      from: values('from'),
      to: values('to'),
      risk: 'safe',
    };
  });
}

function plan(params: NodeParams, node: Node & { touched: boolean }): Change[] {
  const { resource, state, found, subject, link } = node;
  const { stat, umask } = found;
  if (state === 'absent') return stat ? [{ action: 'delete', resource, from: stat.kind, risk: 'safe' }] : [];
  const attributes = subject.stat ? attributeChanges(resource, params, subject.stat, umask) : [];
  if (link) {
    if (link.inPlace) return attributes;
    if (!stat)
      return [creation(resource, { state, src: link.src }, subject.stat ? {} : params, undefined), ...attributes];
    const from = stat.kind === 'link' ? found.linkTarget : `a ${stat.kind}`;
    return [{ action: 'update', resource, field: 'src', from, to: link.src, risk: 'safe' }, ...attributes];
  }
  if (!stat) {
    const kind = state === 'directory' ? state : 'file';
    return [creation(resource, { state: kind }, params, wantedMode(params, kind, umask))];
  }
  const touching = state === 'touch' && !node.touched && touchFlags(params).length > 0;
  const times: Change[] = touching ? [{ action: 'update', resource, field: 'times', to: 'now', risk: 'safe' }] : [];
  return [...times, ...attributes, ...contentChanges(params, node)];
}

function scriptFor(params: NodeParams, { state, found, subject, link }: Node): string {
  const { path, stat, umask } = found;
  if (state === 'absent') return sh`rm -rf -- ${path}`;
  if (state === 'directory' && !stat) return folderScript(path, params, umask);
  const steps: string[] = [];
  if (link && !link.inPlace) {
    if (stat?.kind === 'directory') steps.push(sh`rmdir -- ${path}`);
    steps.push(sh`ln ${state === 'link' ? '-sfn' : '-fn'} -- ${link.src} ${path}`);
  }
  if (state === 'touch' && (!stat || touchFlags(params).length > 0)) {
    steps.push(sh`touch ${touchFlags(params)} -- ${path}`);
  }
  const bearer = subject.stat ?? (link ? undefined : 'file');
  const mode = bearer && wantedMode(params, bearer, umask);
  return steps.map((step) => `${step} || exit\n`).join('') + attributeScript(subject.path, params, mode);
}

async function changeContents(host: HostWriter, params: NodeParams, { found }: Node): Promise<void> {
  const { owner, group } = params;
  const what = `change what ${found.path} holds`;
  if (owner !== undefined) await host.output(what, ['chown', '-hR', '--', owner, found.path], LONG);
  if (group !== undefined) await host.output(what, ['chgrp', '-hR', '--', group, found.path], LONG);
  if (params.mode === undefined) return;
  // By present mode rather than with chmod -R, whose reading of symbolic modes differs between systems.
  for (const stat of await surveyContents(host, found.path)) {
    const mode = wantedMode(params, stat, found.umask) ?? stat.mode;
    if (mode === stat.mode) continue;
    const kind = stat.kind === 'directory' ? ['-type', 'd'] : ['!', '-type', 'd', '!', '-type', 'l'];
    const find = ['find', asOperand(found.path), '-mindepth', '1', ...kind, '-perm', showMode(stat.mode)];
    await host.output(what, [...find, '-exec', 'chmod', chmodDigits(mode), '{}', '+'], LONG);
  }
}

export default defineTask({
  name: 'file',
  summary: 'A folder, a link or an empty file on the host, or its absence, with its mode and owners.',
  description: 'As in Ansible, `state: absent` asks for no consent. `ichor destroy` leaves the path in place.',
  example: '- file:\n    path: /srv/data\n    state: directory\n    owner: nobody\n    mode: "0750"\n  become: true',
  returns: {
    path: 'The path on the host, also as `dest`.',
    state: 'What it is: `absent`, `directory`, `file`, `hard` or `link`.',
    src: 'What a link points to.',
    ...ATTRIBUTE_RETURNS,
  },
  params: nodeParams,
  aliases: { dest: 'path', name: 'path' },
  id: (params, ctx) => fileId(params.path, ctx),
  // A touch leaves nothing to compare, so the check that follows a change has to be told that it was made.
  async observe(params, ctx, touched?: boolean) {
    const node = await observeNode(await readHost(ctx), params);
    const isMade = node.state === 'touch' && !node.found.stat;
    if (isMade || node.state === 'absent')
      (await plannedFiles(ctx)).note(node.found, isMade ? Buffer.alloc(0) : null, params);
    return { ...node, touched: touched === true };
  },
  plan,
  async apply(params, { actual }, ctx) {
    const host = await writeHost(ctx);
    if (contentChanges(params, actual).length > 0) await changeContents(host, params, actual);
    const verb = actual.state === 'absent' ? 'remove' : actual.found.stat ? 'change' : 'make';
    await host.output(`${verb} ${actual.found.path}`, scriptFor(params, actual), LONG);
    return true;
  },
  result(_params, { state, found, subject, link }, unapplied) {
    const place = {
      path: found.path,
      dest: found.path,
      state: state === 'touch' ? (found.stat?.kind ?? 'file') : state,
    };
    if (state === 'absent') return place;
    return { ...place, ...(link && { src: link.src }), ...attributeResult(subject.stat, unapplied) };
  },
});
