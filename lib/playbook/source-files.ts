import { closeSync, openSync, readSync } from 'node:fs';
import { resolve } from 'node:path';
import { errorCode, IchorError, InputError, messageOf, type Position, problemsOf } from '../common/errors.ts';
import { isMapping, mapLeaves, type Vars } from '../common/values.ts';
import { Computed } from '../template/types.ts';
import { decodeText } from './encoding.ts';
import type { SourceFiles } from './types.ts';
import { decryptVault, isVaulted } from './vault.ts';
import { type Parsed, parseYaml } from './yaml/parse.ts';

const MAX_BYTES = 10 * 1024 * 1024;
const REASONS: Record<string, string> = {
  ENOENT: 'does not exist',
  ENOTDIR: 'does not exist',
  EISDIR: 'is a folder, not a file',
  EACCES: 'cannot be read: permission denied',
};

interface Source {
  text: string;
  /** Whether the file is encrypted with Vault. */
  vaulted: boolean;
}

/** What the playbook and inventory loaders need besides. */
export interface ProjectFiles extends SourceFiles {
  /** The decoded and decrypted text, which is not yet marked as secret. Throws InputError. */
  read(path: string): Source;
  /** Never throws: a file that cannot be read is a problem. Read once for each path. */
  readYaml(path: string): Parsed;
  parseYaml(text: string, file: string): Parsed;
  /** Marks all the text and numbers in a value as secret. */
  keepSecret(value: unknown): void;
}

export interface SourceOptions {
  vaultPasswords: readonly string[];
  onSecret(text: string): void;
}

/** Reads in pieces, since a pipe such as `<(command)` has no size to check beforehand. */
function readBounded(path: string): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const pieces: Buffer[] = [];
    for (let total = 0; total <= MAX_BYTES; ) {
      const piece = Buffer.allocUnsafe(64 * 1024);
      const length = readSync(descriptor, piece);
      if (length === 0) return Buffer.concat(pieces);
      pieces.push(piece.subarray(0, length));
      total += length;
    }
    throw new IchorError(`${path} is too large: more than 10 MB`, { hint: 'Check that it is the right file.' });
  } finally {
    closeSync(descriptor);
  }
}

function asInputError(error: unknown, path: string): InputError {
  if (error instanceof IchorError) return new InputError(problemsOf(error));
  const reason = REASONS[errorCode(error) ?? ''] ?? `cannot be read: ${messageOf(error)}`;
  return new InputError([{ message: `${path} ${reason}` }]);
}

export function createSourceFiles({ vaultPasswords, onSecret }: SourceOptions): ProjectFiles {
  const sources = new Map<string, Source>();
  const documents = new Map<string, Parsed>();
  const variables = new Map<string, Vars>();

  function read(path: string): Source {
    try {
      const text = decodeText(readBounded(path), path);
      if (!isVaulted(text)) return { text, vaulted: false };
      // Deriving the key is slow by design, and a lookup may read one file for every host.
      const source = sources.get(text) ?? {
        text: decodeText(decryptVault(text, vaultPasswords, path), path),
        vaulted: true,
      };
      sources.set(text, source);
      return source;
    } catch (error) {
      throw asInputError(error, path);
    }
  }

  function keepSecret(value: unknown): void {
    mapLeaves(value, (leaf) => {
      const text = leaf instanceof Computed ? leaf.read() : typeof leaf === 'number' ? String(leaf) : leaf;
      if (typeof text === 'string' && text.trim() !== '') onSecret(text.trim());
    });
  }

  function decryptValue(text: string, position: Position): string {
    const value = decryptVault(text, vaultPasswords, 'this !vault value', position).toString('utf8');
    keepSecret(value);
    return value;
  }

  function parseFile(path: string, secret: boolean): Parsed {
    try {
      const { text, vaulted } = read(path);
      const parsed = parseYaml(text, path, decryptValue);
      if (!vaulted) return parsed;
      if (secret) keepSecret(parsed.value);
      // What explains a mistake may quote the file.
      const problems = parsed.problems.map(({ message, position }) => ({
        message: message.replace(/^(not valid YAML|the YAML tag|the alias).*/, 'not valid YAML'),
        hint: `The line is that of the decrypted text. Mend it with: ansible-vault edit ${path}`,
        position,
      }));
      return { value: parsed.value, problems };
    } catch (error) {
      return { value: undefined, problems: [...problemsOf(error)] };
    }
  }

  return {
    read,
    keepSecret,
    parseYaml: (text, file) => parseYaml(text, file, decryptValue),
    readText(path) {
      const { text, vaulted } = read(path);
      if (vaulted) keepSecret(text);
      return text;
    },
    readYaml(path) {
      const parsed = documents.get(resolve(path)) ?? parseFile(path, false);
      documents.set(resolve(path), parsed);
      return parsed;
    },
    readVars(path) {
      const known = variables.get(resolve(path));
      if (known) return known;
      const { value, problems } = parseFile(path, true);
      if (problems.length > 0) throw new InputError(problems);
      const vars = value ?? {};
      if (!isMapping(vars)) {
        const hint = 'Write each as name: value, with a space after the colon.';
        const position = { file: path, line: 1 };
        throw new InputError([{ message: 'a variables file must hold a mapping of variables', hint, position }]);
      }
      variables.set(resolve(path), vars);
      return vars;
    },
  };
}
