import { type Command, InvalidArgumentError, Option } from 'commander';
import { type ConnectionFlags, DEFAULT_SANDBOX_DIR, type ProjectFlags, type SelectionFlags } from '../project/flags.ts';

export const DEFAULT_FORKS = 64;

export interface RunFlags extends ProjectFlags, SelectionFlags, ConnectionFlags {
  check?: boolean;
  diff?: boolean;
  forks?: number;
  forceHandlers?: boolean;
  verbose?: number;
  json?: boolean;
  format?: 'text' | 'json' | 'markdown';
  allow?: string[];
  failOnDrift?: boolean;
  replace?: string[];
  lockTimeout?: number;
  savePlan?: string;
  plan?: string;
  skipDone?: boolean;
  profile?: boolean;
  listTasks?: boolean;
  listTags?: boolean;
  listHosts?: boolean;
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function commaList(value: string, earlier: string[] = []): string[] {
  const items = value.split(',').flatMap((item) => item.trim() || []);
  // An unset shell variable must not turn a narrow run into a whole one.
  if (items.length === 0) throw new InvalidArgumentError('It is empty.');
  return [...earlier, ...items];
}

export function positiveInteger(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError('Give a whole number from 1 up.');
  return Number(value);
}

/** In milliseconds. A bare number is seconds. */
export function duration(value: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)([smhd])?$/.exec(value) ?? [];
  if (amount === undefined) throw new InvalidArgumentError('Give a time such as 90s, 10m, 1h or 7d.');
  return Number(amount) * 1000 * (unit === 'd' ? 86_400 : 60 ** 'smh'.indexOf(unit));
}

export function withKeyFlag(command: Command): Command {
  return command.option('--age-key-file <file>', 'the key to an encrypted secrets folder, and to SOPS files');
}

export function withProjectFlags(command: Command): Command {
  return withKeyFlag(command)
    .option('-i, --inventory <path>', 'inventory file or folder; can be repeated', repeated)
    .option('-e, --extra-vars <vars>', 'key=value, JSON or @FILE; can be repeated', repeated)
    .option('--vault-password-file <file>', 'file, or script, that gives a Vault password', repeated)
    .option('-J, --ask-vault-pass', 'ask for the Vault password')
    .option('--ansible-modules', "run the modules that ichor lacks with your ansible-core's");
}

export function withSelectionFlags(command: Command): Command {
  return command
    .option('-t, --tags <tags>', 'only tasks with these tags or names', commaList)
    .option('--skip-tags <tags>', 'leave out tasks with these tags or names', commaList)
    .option('-l, --limit <pattern>', 'only these hosts')
    .option('--start-at-task <name>', 'leave out the tasks before this one');
}

export function withConnectionFlags(command: Command): Command {
  return command
    .option('--secrets-dir <dir>', "the cluster's secrets folder")
    .option('--sandbox', 'use the simulation, and reach nothing else')
    .option('--sandbox-dir <dir>', `its folder (default: ${DEFAULT_SANDBOX_DIR})`);
}

export function withRunFlags(command: Command): Command {
  command
    .option('-C, --check', 'show what would change, and change nothing')
    .option('-D, --diff', 'show long values as text diffs')
    .option('--allow <risks>', 'restart, adopt, destroy or destroy=MACHINE', repeated);
  withConnectionFlags(withSelectionFlags(withProjectFlags(command)));
  return command
    .option('--replace <host>', "rebuild this host's machine", commaList)
    .option('--save-plan <file>', 'save the changes for --plan; implies --check')
    .option('--plan <file>', 'make exactly the changes in a saved plan')
    .option('--skip-done', 'with --plan: go on if some of its changes are no longer needed')
    .option('--secrets-hook <command>', 'run this after each change to the secrets folder, before the secret is used')
    .option('--lock-timeout <time>', "wait this long for another run's lock, such as 90s or 10m", duration)
    .option('--fail-on-drift', 'with --check: exit 3 if anything would change')
    .option('--force-handlers', 'run notified handlers on hosts that fail too')
    .option('-f, --forks <n>', `hosts at once (default: ${DEFAULT_FORKS})`, positiveInteger)
    .option('-v, --verbose', 'show results; -vv also each outside call', (_: string, count: number = 0) => count + 1)
    .option('--json', 'write JSON Lines')
    .addOption(
      new Option('--format <format>', 'markdown is fit for a comment on a pull request')
        .choices(['text', 'json', 'markdown'])
        .conflicts('json'),
    )
    .option('--profile', 'show where the time went')
    .option('--list-tasks', 'list the tasks, and run nothing')
    .option('--list-tags', 'list the tags, and run nothing')
    .option('--list-hosts', 'list the hosts, and run nothing');
}
