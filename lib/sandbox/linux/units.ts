import type { LinuxGuest } from './guest.ts';
import { Failure } from './shell/syntax.ts';

const FOLDERS = ['/etc/systemd/system', '/usr/local/lib/systemd/system', '/usr/lib/systemd/system'];
const WANTED = '/etc/systemd/system/multi-user.target.wants';

/** systemd. A unit that starts k3s or RKE2 runs its simulation. Any other is only noted as active. */
export class Units {
  constructor(private readonly guest: LinuxGuest) {}

  stateOf(unit: string): string {
    const { units, daemon } = this.guest.memory;
    if (!units.includes(unit)) return 'inactive';
    return daemon?.unit === unit && !daemon.cluster ? 'activating' : 'active';
  }

  enablementOf(unit: string): string {
    if (!this.fileOf(unit)) return 'not-found';
    return this.guest.files.find(`${WANTED}/${unit}.service`) ? 'enabled' : 'disabled';
  }

  enable(unit: string, enabled: boolean): void {
    const { files } = this.guest;
    const file = this.needFile(unit);
    files.makeFolders(WANTED);
    files.remove(`${WANTED}/${unit}.service`);
    if (enabled) files.create(`${WANTED}/${unit}.service`, 'link', file);
  }

  start(unit: string): void {
    const { guest } = this;
    const command = /^ExecStart=(.*)$/m.exec(guest.files.read(this.needFile(unit)))?.[1] ?? '';
    if (guest.memory.units.includes(unit)) return;
    guest.memory.units.push(unit);
    guest.linux.clusters.launch(guest, unit, command.trim().split(/\s+/));
    guest.save();
  }

  startEnabled(): void {
    for (const link of this.guest.files.tree.under(WANTED)) {
      const unit = link.slice(WANTED.length + 1, -'.service'.length);
      if (this.fileOf(unit)) this.start(unit);
    }
  }

  stop(unit: string): void {
    const { guest } = this;
    if (!guest.memory.units.includes(unit)) this.needFile(unit);
    guest.memory.units = guest.memory.units.filter((other) => other !== unit);
    if (guest.memory.daemon?.unit === unit) guest.linux.clusters.end(guest);
    guest.save();
  }

  private fileOf(unit: string): string | undefined {
    return FOLDERS.map((folder) => `${folder}/${unit}.service`).find((path) => this.guest.files.find(path));
  }

  private needFile(unit: string): string {
    const file = this.fileOf(unit);
    if (!file) throw new Failure(`Unit ${unit}.service not found.`, 5);
    return file;
  }
}
