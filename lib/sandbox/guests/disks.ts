import type { Table } from '../core/index.ts';
import type { Drive, Medium } from '../types.ts';

export interface Content {
  /** What boots from it. Null after a wipe; unset while it still holds the image that it was made from. */
  medium?: Medium | null;
  /** Whatever an operating system keeps, under a key of its own. */
  files: Record<string, unknown>;
}

/** What guests have written to their disks. */
export class Disks {
  constructor(private readonly contents: Table<Content>) {}

  mediumOn(drive: Drive): Medium | undefined {
    const written = this.contents.get(drive.contentId)?.medium;
    return written === undefined ? drive.medium : (written ?? undefined);
  }

  holdsAnything(drive: Drive): boolean {
    return (
      Boolean(this.mediumOn(drive)) || Object.values(this.contents.get(drive.contentId)?.files ?? {}).some(Boolean)
    );
  }

  read<Value>(contentId: string, key: string): Value | undefined {
    return this.contents.get(contentId)?.files[key] as Value | undefined;
  }

  /** The value under this key on every disk that has one, attached or not. */
  readAll<Value>(key: string): Value[] {
    return this.contents.values().flatMap(({ files }) => (files[key] ? [files[key] as Value] : []));
  }

  /** Undefined deletes. */
  write(contentId: string, key: string, value: unknown): void {
    const content = this.contents.get(contentId);
    this.contents.set(contentId, { ...content, files: { ...content?.files, [key]: value } });
  }

  /** Replaces the system and keeps the files. */
  install(contentId: string, medium: Medium): void {
    this.contents.set(contentId, { files: this.contents.get(contentId)?.files ?? {}, medium });
  }

  wipe(contentId: string): void {
    this.contents.set(contentId, { medium: null, files: {} });
  }

  copy(from: string, to: string): void {
    const content = this.contents.get(from);
    if (content) this.contents.set(to, structuredClone(content));
  }

  /** Gives whether a guest had written to it. */
  discard(contentId: string): boolean {
    const written = this.contents.has(contentId);
    this.contents.delete(contentId);
    return written;
  }
}
