import type { Disks } from '../guests/disks.ts';

export interface Entry {
  kind: 'file' | 'folder' | 'link';
  /** A file's bytes, one a character, or a link's target. */
  content: string;
  mode: number;
  owner: string;
  group: string;
}

const KEY = 'linux.files';

/** A guest's root file system, by absolute path. Changes reach its disk at `flush`. */
export class Tree {
  private readonly entries: Record<string, Entry>;
  /** Counts the changes. */
  revision = 0;
  private flushed = 0;

  constructor(
    private readonly disks: Disks,
    private readonly contentId: string,
  ) {
    this.entries = disks.read(contentId, KEY) ?? {
      '/': { kind: 'folder', content: '', mode: 0o755, owner: 'root', group: 'root' },
    };
  }

  get(path: string): Entry | undefined {
    return this.entries[path];
  }

  set(path: string, entry: Entry | undefined): void {
    if (entry) this.entries[path] = entry;
    else delete this.entries[path];
    this.revision += 1;
  }

  /** All that is inside a folder, however deep. */
  under(folder: string): string[] {
    const prefix = folder.replace(/\/?$/, '/');
    return Object.keys(this.entries)
      .filter((path) => path !== '/' && path.startsWith(prefix))
      .sort();
  }

  flush(): void {
    if (this.flushed !== this.revision) this.disks.write(this.contentId, KEY, this.entries);
    this.flushed = this.revision;
  }
}

/** Whether any guest's disk, attached or not, has a file with just this content. */
export function isOnAnyDisk(disks: Disks, content: string): boolean {
  const trees = disks.readAll<Record<string, Entry>>(KEY);
  return trees.some((entries) => Object.values(entries).some((entry) => entry.content === content));
}
