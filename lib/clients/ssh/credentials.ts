import type ssh2 from 'ssh2';
import type { AnyAuthMethod, BaseAgent, ParsedKey } from 'ssh2';
import { readIfPresent } from './known-hosts.ts';
import type { Hop } from './route.ts';

export interface Credentials {
  methods: AnyAuthMethod[];
  /** What is offered and what could not be, for the error if the login is refused. */
  notes: string[];
}

type Library = typeof ssh2;

/** An agent that offers only these keys, since a server hangs up after a few wrong ones. */
function narrowedAgent(library: Library, socket: string, allowed: readonly ParsedKey[]): BaseAgent {
  const agent = new library.OpenSSHAgent(socket);
  const list = agent.getIdentities.bind(agent);
  agent.getIdentities = (done): void =>
    list((error, keys) => {
      const wanted = keys?.filter((key) => allowed.some((other) => other.equals(key as ParsedKey)));
      done(error, wanted);
    });
  return agent;
}

/** The ways to log in: what was named for this host first, then what the user has at hand. */
export function credentialsFor(library: Library, hop: Hop): Credentials {
  const { user: username, password } = hop;
  const methods: AnyAuthMethod[] = [];
  const notes: string[] = [];
  const publicKeys: ParsedKey[] = [];
  const addKey = (label: string, text: string, publicText = ''): void => {
    const key = library.utils.parseKey(text, hop.passphrase);
    const half = key instanceof Error ? library.utils.parseKey(publicText) : key;
    if (!(half instanceof Error)) publicKeys.push(half);
    if (key instanceof Error) {
      notes.push(`${label} (${/passphrase/i.test(key.message) ? 'locked by a passphrase' : key.message})`);
    } else if (!key.isPrivateKey()) notes.push(`${label} (only a public key)`);
    else {
      methods.push({ type: 'publickey', username, key });
      notes.push(label);
    }
  };
  const addFiles = (files: readonly string[], named: boolean): void => {
    for (const file of hop.useKeys ? files : []) {
      const text = readIfPresent(file);
      if (text !== '') addKey(file, text, readIfPresent(`${file}.pub`));
      else if (named) notes.push(`${file} (no such file)`);
    }
  };

  if (hop.useKeys && hop.privateKey) addKey('the given key', hop.privateKey);
  addFiles(hop.keyFiles, true);
  if (password !== undefined) {
    methods.push(
      { type: 'password', username, password },
      {
        type: 'keyboard-interactive',
        username,
        prompt: (_name, _instructions, _language, prompts, answer) => answer(prompts.map(() => password)),
      },
    );
    notes.push('a password');
  }
  if (hop.useKeys && hop.agent) {
    const agent = hop.identitiesOnly ? narrowedAgent(library, hop.agent, publicKeys) : hop.agent;
    methods.push({ type: 'agent', username, agent });
    notes.push('the agent');
  }
  addFiles(hop.defaultKeyFiles, false);
  return { methods: [{ type: 'none', username }, ...methods], notes };
}
