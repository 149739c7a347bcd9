import * as z from 'zod';
import { storedEndpoints } from '../../lib/clients/talos/index.ts';
import { defineTask, isUnknown, UNKNOWN } from '../../lib/sdk/index.ts';
import { nodeParams } from './cluster/members.ts';
import { connect, runNotes, talosVersion } from './cluster/reach.ts';
import { readRecord } from './cluster/record.ts';
import { refuseUnsupportedPair } from './cluster/versions.ts';
import { inheritedFacts } from './config/inherit.ts';
import { configDefaults, configParams } from './config/params.ts';
import { awaitsMac } from './config/patches.ts';
import { firstConfig, SOME_ENDPOINT } from './config/render.ts';

export default defineTask({
  name: 'talos-config',
  summary: "A node's machine config as text, for a platform that hands it over as user data.",
  description:
    'It changes nothing. Once the cluster runs, the text has the version of Kubernetes that it runs. Talos reads ' +
    'user data at the first boot only, so follow it with ' +
    "`apply-talos-config` and the same parameters. The text holds the cluster's keys, and is redacted from all output.",
  example: `- talos-config:
    role: worker
    endpoint: https://192.0.2.10:6443
    installer: ghcr.io/siderolabs/installer:v1.12.11
    kubernetes_version: v1.35.0
  register: talos`,
  returns: { config: 'The machine config. Unknown in a dry run before the secrets exist.' },
  params: z
    .strictObject({ name: nodeParams.name, ...configParams })
    .refine(({ endpoint, vip }) => Boolean(endpoint ?? vip), 'give endpoint or vip'),
  defaultsFrom: { name: 'inventory_hostname', ...configDefaults },
  lifetime: 'inside',
  id: ({ name }) => `Talos user data of ${name}`,

  async observe(params, ctx) {
    refuseUnsupportedPair(await talosVersion(ctx), params.kubernetes_version);
    const talos = await connect(ctx);
    const controlPlanes = ((await readRecord(ctx)) ? await storedEndpoints(ctx) : []).map((address) => ({
      address,
      mayExist: true,
    }));
    // The patches can be checked before a load balancer has its address.
    const endpoint = isUnknown(params.endpoint) ? SOME_ENDPOINT : params.endpoint;
    const facts = await inheritedFacts(talos, { ...params, endpoint, control_planes: controlPlanes }, undefined);
    const config = await firstConfig(talos, params, facts);
    ctx.redact(config.text);
    (await runNotes(ctx)).userData.add(params.name);
    return talos.bundle && !awaitsMac(params) && !isUnknown(params.endpoint) ? config.text : UNKNOWN;
  },

  plan: () => [],
  async apply() {},
  result: (_params, config) => ({ config }),
});
