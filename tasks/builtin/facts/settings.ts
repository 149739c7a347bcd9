import type { Vars } from '../../../lib/sdk/index.ts';
/** A host must not be able to say how the controller logs in, or what it runs. */
export const withoutSettings = (facts: Vars): Vars =>
  Object.fromEntries(
    Object.entries(facts).filter(
      ([name]) =>
        !/^ansible_(ssh_(?!host_key_.*public)|become|sudo|private_key|(host|port|user|password|connection)$|\w+_interpreter$)/.test(
          name,
        ),
    ),
  );
