import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expectExit, scratch } from '../../support/ichor.ts';
import { talosctlPath } from '../../support/programs.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { filesOf, soundInventory } from './inventory.ts';

const PORT_TRIES = 5;

export function projectWith(edit) {
  const inventory = soundInventory();
  edit?.(inventory);
  return scratch(filesOf(inventory));
}

/** The first node has the traps that wrong values can lead to, and the last a bridge that leads nowhere. */
export async function bareSandbox() {
  talosctlPath();
  // A mistake may make ichor send what Proxmox must refuse.
  const sandbox = await startSandbox({ after() {} }, { checkSchemas: false, nodes: 4 });
  const bridges = ['vmbr0', 'vmbr1', { name: 'bare', ports: [], vlanAware: false }, { name: 'staged', active: false }];
  await sandbox.control('/proxmox/node', { name: 'pve', bridges });
  await sandbox.control('/proxmox/node', { name: 'pve4', bridges: [{ name: 'vmbr0', ports: [] }] });
  await sandbox.api('POST', '/storage', { storage: 'small', type: 'lvm', vgname: 'small' });
  await sandbox.control('/proxmox/storage', { name: 'small', totalBytes: 100 * 2 ** 30 });
  return sandbox;
}

/** One live cluster, which meets one case after another and is put back as it was built in between. */
export class Lane {
  sandbox;
  #saved;
  #secrets;

  /** Gives the cluster as it was built. Where nothing was written since, that costs nothing. */
  async reset() {
    if (!this.#saved) await this.#build();
    else if (this.sandbox.writes().length > 0 || this.#readSecrets() !== this.#secrets) await this.#restore();
  }

  /** Runs site.yaml on an edited inventory, with time enough for a busy machine. */
  async converge(edit, ...flags) {
    const args = ['run', 'site.yaml', '-e', 'talos_timeout=300', ...flags];
    expectExit(await this.sandbox.run(args, { cwd: projectWith(edit) }), 0);
  }

  close() {
    return this.sandbox?.stop();
  }

  async #build() {
    await this.close();
    this.sandbox = await bareSandbox();
    await this.converge();
    await this.sandbox.stop();
    this.#saved = { directory: scratch(), vars: JSON.stringify(this.sandbox.vars) };
    cpSync(this.sandbox.directory, this.#saved.directory, { recursive: true });
    this.#secrets = this.#readSecrets();
    await this.#restore();
  }

  /** The nodes' configs name the Image Factory's port, so a start that found one of its ports taken is made again. */
  async #restore() {
    const { sandbox } = this;
    for (let tries = 0; tries < PORT_TRIES; tries++) {
      await sandbox.stop();
      rmSync(sandbox.directory, { recursive: true });
      cpSync(this.#saved.directory, sandbox.directory, { recursive: true });
      await sandbox.start();
      if (JSON.stringify(sandbox.vars) === this.#saved.vars) return;
    }
    assert.fail('the sandbox did not get its ports back');
  }

  #readSecrets() {
    const folder = join(this.sandbox.directory, 'secrets');
    const entries = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
    const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
    return JSON.stringify(files.sort().map((file) => [file, readFileSync(file, 'utf8')]));
  }
}
