import { rename, rm } from 'node:fs/promises';
import { writing } from '../../common/unwritable.ts';
import type { WriteContext } from '../../sdk/index.ts';
import type { TalosApi } from './api.ts';
import { privateCopy } from './bundle.ts';
import { despiteClocks } from './clocks.ts';
import type { MachineConfig } from './config.ts';
import type { CallOptions, Talosctl } from './talosctl.ts';
import { callNode } from './talosctl-transport.ts';

const MINUTE_MS = 60_000;

/** From 1.13 on, talosctl drains a node that it upgrades, and deletes the objects that have left the manifests. */
export async function drainsAndPrunes(talosctl: Talosctl): Promise<boolean> {
  return Number((await talosctl.version()).split('.')[1]) >= 13;
}

interface KubernetesUpgrade {
  version: string;
  /** Each component's repository. */
  images: Record<string, string>;
  /** Whether objects that have left the manifests are deleted. */
  prune: boolean;
  timeoutMs: number;
}

/** Changes one node. No call waits for its effect, and none is repeated: callers read the state back. */
export class TalosWriter {
  constructor(
    private readonly ctx: WriteContext,
    private readonly talosctl: Talosctl,
    private readonly node: TalosApi,
  ) {}

  private async call(args: readonly string[], options: CallOptions): Promise<void> {
    const { ctx, talosctl, node } = this;
    await despiteClocks(ctx, node, () => callNode(talosctl, node, args, options)).finally(() => node.hangUp());
  }

  /** `auto` is for a node's first config. Any mode ends a trial. */
  async applyConfig(config: MachineConfig, mode: 'auto' | 'no-reboot' | 'staged'): Promise<void> {
    const path = await privateCopy(this.ctx, config.textToApply(), 'config.yaml');
    await this.call(['apply-config', `--file=${path}`, `--mode=${mode}`], { timeoutMs: 2 * MINUTE_MS });
  }

  /** In two steps, since from Talos 1.14 on no config makes a node reboot. */
  async rebootInto(config: MachineConfig): Promise<void> {
    await this.applyConfig(config, 'staged');
    await this.call(['reboot', '--wait=false'], { timeoutMs: 2 * MINUTE_MS });
  }

  /** The node does not save this config, and goes back to the one that it runs after so many seconds. */
  async tryConfig(config: MachineConfig, seconds: number): Promise<void> {
    const path = await privateCopy(this.ctx, config.textToApply(seconds), 'config.yaml');
    await this.call(['apply-config', `--file=${path}`, '--mode=try', `--timeout=${seconds}s`], {});
  }

  async bootstrap(snapshot?: string): Promise<void> {
    const args = ['bootstrap', ...(snapshot === undefined ? [] : [`--recover-from=${snapshot}`])];
    await this.call(args, { timeoutMs: (snapshot === undefined ? 2 : 30) * MINUTE_MS });
  }

  /** Returns when the node is on its way down. It has been drained, and talosctl's own drain fails on a worker. */
  async upgrade(installer: string): Promise<void> {
    const drain = (await drainsAndPrunes(this.talosctl)) ? ['--drain=false'] : [];
    await this.call(['upgrade', `--image=${installer}`, '--wait=false', ...drain], { timeoutMs: 20 * MINUTE_MS });
  }

  /** Runs in talosctl itself, over all the nodes. */
  async upgradeKubernetes({ version, images, prune, timeoutMs }: KubernetesUpgrade): Promise<void> {
    const args = [
      ...['upgrade-k8s', '--to', version.replace(/^v/, ''), '--with-docs=false', '--with-examples=false'],
      ...Object.entries(images).map(([component, repository]) => `--${component}-image=${repository}`),
      ...(!prune && (await drainsAndPrunes(this.talosctl)) ? ['--manifests-no-prune'] : []),
    ];
    await this.call(args, { timeoutMs, wrapper: this.ctx.env.ICHOR_TALOSCTL_WRAPPER });
  }

  /** Wipes etcd's data, images and pods, and reboots. Talos and other disks stay. */
  async wipe(what: 'data' | 'data and config'): Promise<void> {
    // From 1.14 on, etcd may have a partition of its own.
    const etcd = (await this.node.config()).documents.has('VolumeConfig/ETCD') ? ['ETCD'] : [];
    const labels = [...(what === 'data' ? [] : ['STATE']), 'EPHEMERAL', ...etcd];
    const args = ['reset', '--graceful=false', '--reboot', `--system-labels-to-wipe=${labels}`, '--wait=false'];
    await this.call(args, { timeoutMs: 2 * MINUTE_MS });
  }

  async leaveEtcd(): Promise<void> {
    await this.call(['etcd', 'leave'], { timeoutMs: 5 * MINUTE_MS });
  }

  async removeEtcdMember(id: string): Promise<void> {
    await this.call(['etcd', 'remove-member', id], { timeoutMs: 2 * MINUTE_MS });
  }

  /** The file only appears at `path` once talosctl has checked it. */
  async saveEtcdSnapshot(path: string): Promise<void> {
    const unchecked = `${path}.unchecked`;
    try {
      await writing(path, () => this.call(['etcd', 'snapshot', unchecked], { timeoutMs: 30 * MINUTE_MS }));
      await rename(unchecked, path);
    } finally {
      await Promise.all([unchecked, `${unchecked}.part`].map((leftover) => rm(leftover, { force: true })));
    }
  }
}
