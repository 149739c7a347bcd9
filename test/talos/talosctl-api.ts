import { openTalosctl } from '../../lib/clients/talos/talosctl.ts';
import { TalosctlApi } from '../../lib/clients/talos/talosctl-api.ts';

export async function open(ctx, { at, talosconfig }) {
  return new TalosctlApi(await openTalosctl(ctx, 'v1.12.1'), at, talosconfig);
}
