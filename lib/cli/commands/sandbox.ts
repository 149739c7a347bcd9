import { join, resolve } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { Folder } from '../../sandbox/core/folder.ts';
import type { SandboxOptions } from '../../sandbox/index.ts';

/** `ichor sandbox`: serves the folder until it is interrupted. */
export async function serveSandbox({ directory, ...options }: SandboxOptions & { directory: string }): Promise<void> {
  const folder = new Folder(resolve(directory));
  if (!folder.claim()) {
    throw new IchorError(`process ${folder.holder()} already serves the sandbox in ${directory}`, {
      hint: `Use that one, stop it, or give another --sandbox-dir. If that process is no sandbox, delete ${folder.lockFile}.`,
    });
  }
  const interrupted = new Promise((stop) => process.once('SIGINT', stop).once('SIGTERM', stop));
  const { description, close } = await (await import('../../sandbox/index.ts')).startSandbox(folder, options);
  const { url, version, nodes } = description.proxmox as { url: string; version: number; nodes: string[] };
  const lines = [
    'This is a simulation. No virtual machine runs, and nothing leaves this computer.',
    '',
    `  Proxmox VE ${version}  ${url} (${nodes.join(', ')})`,
    `  CloudStack    ${(description.cloudstack as { url: string }).url}`,
    `  Timing        ${description.timing}`,
    `  Login         ${join(directory, 'sandbox.json')}`,
    `  Requests      ${join(directory, 'requests.jsonl')}`,
    '',
    `In another terminal: ichor run site.yaml --sandbox --sandbox-dir ${directory}`,
    'Ctrl-C stops it. Its state stays in the folder.',
  ];
  process.stdout.write(`${lines.join('\n')}\n`);
  await interrupted;
  await close();
}
