/** One cluster's secrets folder. Whatever is read from it or written to it is redacted from all output. */
export interface SecretsReader {
  readonly directory: string;
  read(name: string): Promise<string | undefined>;
  /** Where the secret is kept, whether or not it exists yet. For showing to users. */
  location(name: string): string;
  /** Whether files are kept encrypted, so that other programs cannot read them at `location`. */
  readonly encrypted: boolean;
}

export interface SecretsWriter extends SecretsReader {
  /** Atomic and synced. Other content under the same name is moved aside first. */
  write(name: string, content: string): Promise<void>;
  moveAside(name: string): Promise<void>;
}
