import type { Program, Shell } from '../shell/index.ts';
import { unsimulated } from '../shell/syntax.ts';

/** The options that were given, by name. One without a value is empty. */
export type Options = Partial<Record<string, string>>;

/**
 * A program that takes these options, such as `p m: no-block`, where a colon asks for a value. Any other is refused, so
 * that none is silently ignored.
 */
export function withOptions(
  spec: string,
  run: (operands: string[], shell: Shell, options: Options) => unknown,
): Program {
  const known = spec.split(' ');
  return ([...args], shell) => {
    const [operands, options]: [string[], Options] = [[], {}];
    for (let arg = args.shift(); arg !== undefined; arg = args.shift()) {
      const [, long, value] = /^--([^=]+)(?:=(.*))?$/.exec(arg) ?? [];
      const [, short, rest] = /^-([^-])(.*)$/.exec(arg) ?? [];
      const name = long ?? short;
      if (arg === '--') operands.push(...args.splice(0));
      else if (name === undefined) operands.push(arg);
      else if (known.includes(`${name}:`)) options[name] = value || rest || args.shift();
      else if (!known.includes(name)) throw unsimulated(`the option ${arg}`);
      else {
        options[name] = '';
        if (rest) args.unshift(`-${rest}`);
      }
    }
    return run(operands, shell, options);
  };
}
