export const DEFAULT_SANDBOX_DIR = '.ichor/sandbox';

/** What every command that reads a project takes. */
export interface ProjectFlags {
  inventory?: string[];
  extraVars?: string[];
  vaultPasswordFile?: string[];
  askVaultPass?: boolean;
  ansibleModules?: boolean;
  ageKeyFile?: string;
}

export interface SelectionFlags {
  tags?: string[];
  skipTags?: string[];
  limit?: string;
  startAtTask?: string;
}

/** What every command that reaches machines takes. */
export interface ConnectionFlags {
  secretsDir?: string;
  secretsHook?: string;
  ageKeyFile?: string;
  sandbox?: boolean;
  sandboxDir?: string;
}

export function usesSandbox(flags: ConnectionFlags): boolean {
  return flags.sandbox === true || flags.sandboxDir !== undefined;
}
