import { isDeepStrictEqual } from 'node:util';
import { status } from '@grpc/grpc-js';
import { structuredPatch } from 'diff';
import { stringify } from 'yaml';
import { messageOf } from '../../../common/errors.ts';
import { isMapping, type Vars } from '../../../common/values.ts';
import { type MachineConfig, parseConfig } from '../config.ts';
import { goDown, saveConfig, takeFirstConfig } from '../lifecycle.ts';
import type { TalosNode } from '../node.ts';
import { objectionsTo } from '../validate.ts';
import { millisecondsOf, RpcError, type Time } from './rpc.ts';

const MODES = ['reboot', 'auto', 'no-reboot', 'staged', 'try'] as const;
type Mode = (typeof MODES)[number];

interface ApplyRequest {
  data: Buffer;
  mode: number;
  dryRun: boolean;
  tryModeTimeout: Time | null;
}

const LIVE_UNDER_MACHINE =
  `ca acceptedCAs certSANs time install network sysfs sysctls logging controlPlane kubelet kernel
  registries pods seccompProfiles nodeLabels nodeAnnotations nodeTaints features`.split(/\s+/);
const LIVE_FEATURES = ['kubernetesTalosAPIAccess', 'kubePrism', 'hostDNS', 'imageCache', 'nodeAddressSortAlgorithm'];

function without(mapping: unknown, keys: string[]): Vars {
  const entries = Object.entries(isMapping(mapping) ? mapping : {});
  return Object.fromEntries(
    entries.filter(([key, value]) => !keys.includes(key) && value !== null && !isDeepStrictEqual(value, [])),
  );
}

/** The part of a config that takes effect at boot only. */
function readAtBoot({ documents: [main] }: MachineConfig): Vars[] {
  const machine = without(main?.machine, []);
  return [
    without(main, ['debug', 'cluster', 'machine']),
    without(machine, LIVE_UNDER_MACHINE),
    without(machine.features, LIVE_FEATURES),
  ];
}

/** A node re-encodes its structures, so the order of keys makes no difference, while that of lists and documents does. */
function inOrderOf(model: unknown, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item, index) => inOrderOf(Array.isArray(model) && model[index], item));
  if (!isMapping(value) || !isMapping(model)) return value;
  const keys = [...new Set([...Object.keys(model), ...Object.keys(value)])].filter((key) => key in value);
  return Object.fromEntries(keys.map((key) => [key, inOrderOf(model[key], value[key])]));
}

/** Not redacted: keys and tokens show in it as they do on a real node. */
function diffOf(from: MachineConfig, to: MachineConfig): string {
  const encode = (documents: unknown[]): string =>
    documents.map((each) => stringify(each, { indent: 4, lineWidth: 0 })).join('---\n');
  const wanted = to.documents.map((document, index) => inOrderOf(from.documents[index], document));
  const { hunks } = structuredPatch('a', 'b', encode(from.documents), encode(wanted), '', '', { context: 3 });
  const lines = hunks.flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines,
  ]);
  return lines.length === 0 ? 'No changes.' : ['--- a', '+++ b', ...lines, ''].join('\n');
}

function load(node: TalosNode, data: Buffer): MachineConfig {
  const inMaintenance = !node.config;
  let config: MachineConfig;
  try {
    config = parseConfig(data.toString());
  } catch (error) {
    if (inMaintenance) throw new Error(`failed to parse config: ${messageOf(error)}`);
    throw new RpcError(status.INVALID_ARGUMENT, messageOf(error));
  }
  const objections = objectionsTo(config, node);
  if (!objections) return config;
  throw new RpcError(status.INVALID_ARGUMENT, (inMaintenance ? 'configuration validation failed: ' : '') + objections);
}

function applyInMaintenance(node: TalosNode, mode: Mode, request: ApplyRequest): object {
  if (mode === 'no-reboot' || mode === 'staged') {
    throw new RpcError(
      status.UNIMPLEMENTED,
      `apply configuration --mode='${mode}' is not supported in maintenance mode`,
    );
  }
  const config = load(node, request.data);
  if (request.dryRun)
    return { modeDetails: 'Dry run summary:\nNode is running in maintenance mode and does not have a config yet.' };
  node.record('configure', { mode: 'first' });
  takeFirstConfig(node, config.text);
  return {};
}

const SUMMARIES = {
  reboot: 'Applied configuration with a reboot',
  'no-reboot': 'Applied configuration without a reboot',
  staged: 'Staged configuration to be applied after the next reboot',
  try: "Applied configuration without a reboot\nThe config is applied in 'try' mode and will be automatically reverted",
};

export function applyConfiguration(node: TalosNode, request: ApplyRequest): object {
  const asked = MODES[request.mode] ?? 'auto';
  if (!node.config) return applyInMaintenance(node, asked, request);
  // Even a dry run in another mode ends a try, which makes the tried config stay.
  if (asked !== 'try') {
    node.cancel('tryExpired');
    if (node.memory.untried) node.remember({ untried: undefined });
  }

  const config = load(node, request.data);
  if (node.minor >= 14 && asked === 'reboot')
    throw new RpcError(status.UNIMPLEMENTED, 'the REBOOT mode is not supported');
  // From 1.14 on a node takes anything at once, whether or not that has any effect.
  const needsReboot = node.minor < 14 && !isDeepStrictEqual(readAtBoot(node.config), readAtBoot(config));
  if (needsReboot && (asked === 'no-reboot' || asked === 'try')) {
    const reason = `this config change can't be applied in immediate mode\ndiff:\n${diffOf(node.config, config)}`;
    throw new RpcError(status.INVALID_ARGUMENT, reason);
  }
  const automatic = needsReboot ? 'reboot' : 'no-reboot';
  const mode = asked === 'auto' ? automatic : asked;
  const reply = { mode: MODES.indexOf(mode), modeDetails: SUMMARIES[mode] };
  if (request.dryRun) {
    const summary = `Dry run summary:\n${reply.modeDetails} (skipped in dry-run).`;
    return { ...reply, modeDetails: `${summary}\nConfig diff:\n\n${diffOf(node.config, config)}` };
  }

  node.record('configure', { mode });
  if (mode !== 'try') saveConfig(node, config.text);
  if (mode === 'reboot') goDown(node, { stage: 'rebooting', powerCycle: false }, 'reboot');
  if (mode === 'no-reboot') node.remember({ config: config.text });
  if (mode === 'try') {
    // A second try goes back to the first, and not to the config that is saved.
    node.cancel('tryExpired');
    node.remember({ config: config.text, untried: node.config.text });
    node.begin('tryExpired', millisecondsOf(request.tryModeTimeout) || 60_000);
  }
  return reply;
}
