import type { Command, Option } from 'commander';
import { IchorError } from '../common/errors.ts';

/** What npm turns these flags into, where that is not their own name. */
const NPM_SPELLINGS: Record<string, string[]> = {
  '--check': ['dry_run', 'c', 'prefix_flag'],
  '--diff': ['save_dev'],
  '--limit': ['long'],
  '--forks': ['force'],
  '--tags': ['tag'],
};

function swallowedValue(option: Option, env: NodeJS.ProcessEnv): string | undefined {
  const long = option.long ?? '';
  const names = [
    long.slice(2).replaceAll('-', '_'),
    option.short?.slice(1).toLowerCase(),
    ...(NPM_SPELLINGS[long] ?? []),
  ];
  return names.map((name) => env[`npm_config_${name}`]).find((value) => value !== undefined);
}

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** Without `--`, npm keeps flags for itself, and a dry run would be a real one. */
export function refuseSwallowedFlags(command: Command, env: NodeJS.ProcessEnv): void {
  if (env.npm_command === undefined) return;
  const [file = '', ...strays] =
    command.args[0] === 'playbook' && command.args.length > 1 ? command.args.slice(1) : command.args;
  const swallowed = command.options.flatMap((option): string[] => {
    const value = swallowedValue(option, env);
    if (value === undefined || command.getOptionValue(option.attributeName()) !== undefined) return [];
    // npm takes an unknown flag for a switch, and passes its value on as an argument.
    return option.required
      ? [option.long ?? '', value === 'true' ? (strays.shift() ?? 'VALUE') : value]
      : [option.long ?? ''];
  });
  if (swallowed.length === 0) return;

  const script = env.npm_lifecycle_event;
  const received = process.argv.slice(3).filter((word) => word.startsWith('-') || !command.args.includes(word));
  const words = (script === 'playbook' ? [file, ...swallowed, ...received] : swallowed).map(quoted).join(' ');
  const flags = swallowed.filter((word) => word.startsWith('--')).join(' and ');
  throw new IchorError(`npm kept ${flags} for itself, so nothing was run`, {
    hint:
      script === 'npx'
        ? `Put the flags after the command's name: npx ichor ${command.name()} ${file} ${words}`
        : `Put -- before the arguments: npm run ${script} -- ${words}`,
  });
}

/** The playbook's name, which may follow the word "playbook". */
export function playbookArgument(command: Command): string {
  const [file = '', ...extra] =
    command.args[0] === 'playbook' && command.args.length > 1 ? command.args.slice(1) : command.args;
  if (extra.length === 0) return file;
  throw new IchorError(`one playbook at a time: "${extra.join(' ')}" is left over`, {
    hint: 'Join playbooks with import_playbook, and write lists with commas.',
  });
}
