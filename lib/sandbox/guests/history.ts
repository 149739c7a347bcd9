import type { Table } from '../core/index.ts';

export interface Happening {
  event: string;
  /** The machine's name. */
  guest?: string;
  [detail: string]: unknown;
}

/** What happened to the guests, as the sandbox saw it. Tests judge a run by it. */
export class History {
  private next: number;

  constructor(private readonly rows: Table<Happening>) {
    this.next = rows.keys().length;
  }

  record(event: string, guest: string | undefined, details: object = {}): void {
    this.rows.set(String(this.next++), { event, guest, ...details, at: Date.now() });
  }

  clear(): void {
    for (const key of this.rows.keys()) this.rows.delete(key);
    this.next = 0;
  }

  report() {
    const events = this.rows.values();
    const named = (name: string): Happening[] => events.filter(({ event }) => event === name);
    return {
      bootstraps: named('bootstrap').map(({ guest }) => guest),
      quorumLost: named('quorum-lost').length > 0,
      split: named('split').length > 0,
      controlPlanesDownTogether: named('control-planes-down').length > 0,
      installs: named('install').map(({ guest, slot }) => ({ guest, slot })),
      wipes: named('wipe').map(({ guest, slot }) => ({ guest, slot })),
      events,
    };
  }
}
