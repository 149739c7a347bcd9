// When etcd can spare a machine.
import { IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { type Driver, type Etcd, type Member, waitFor } from './driver.ts';

export const targetIn = ({ members }: Etcd): Member | undefined => members.find(({ isTarget }) => isTarget === true);

const othersIn = ({ members }: Etcd): Member[] => members.filter(({ isTarget }) => isTarget !== true);

function requireHealthy({ wording }: Driver, members: readonly Member[]): void {
  const down = members.filter(({ healthy }) => !healthy);
  if (down.length > 0) throw wording.unhealthy(down.map(({ name }) => name));
}

function requireOthersHealthy(driver: Driver, others: readonly Member[]): void {
  const rebuilt = others.find(({ rebuilding }) => rebuilding);
  if (rebuilt) {
    throw new IchorError(`${driver.name} stays up, since ${rebuilt.name} is being rebuilt and is not back in etcd`, {
      hint: 'Run again once it has joined.',
    });
  }
  requireHealthy(driver, others);
}

function allowRestart(driver: Driver, etcd: Etcd): void {
  const others = othersIn(etcd);
  requireOthersHealthy(driver, others);
  if (targetIn(etcd)?.healthy && others.length === 1) {
    throw new IchorError(`etcd has two members, so it would lose quorum while ${driver.name} is down`, {
      hint: `Add a third ${driver.wording.controlPlane} first, or go down to one.`,
    });
  }
}

function allowRemoval(driver: Driver, etcd: Etcd): void {
  const { name, outage, wording } = driver;
  const [target, others] = [targetIn(etcd), othersIn(etcd)];
  if (target && others.length === 0) throw wording.lastMember(name);
  if (target?.healthy) {
    requireOthersHealthy(driver, others);
    const [awaited] = etcd.awaited;
    if (outage.own && awaited !== undefined) {
      throw new IchorError(`${name} stays, since ${awaited} is not in etcd yet`, {
        hint: `Replace one ${wording.controlPlane} in a run.`,
      });
    }
  }
  const voters = others.filter(({ learner }) => !learner);
  const mayBeLost = !target && others.some(({ healthy, isTarget }) => healthy && isTarget === 'maybe') ? 1 : 0;
  if (voters.filter(({ healthy }) => healthy).length - mayBeLost <= voters.length / 2) {
    throw new NotYet(`etcd would have no quorum without ${name}`, {
      hint: `Mend the other ${wording.controlPlane}s first.`,
    });
  }
}

function awaitEtcd<Seen extends Etcd>(driver: Driver<Seen>, what: string, check: (etcd: Etcd) => void): Promise<Seen> {
  return waitFor(driver, what, async () => {
    const etcd = await driver.members();
    check(etcd);
    return etcd;
  });
}

/** Waits until etcd can spare the machine, and throws if waiting cannot help. */
export function awaitQuorum<Seen extends Etcd>(driver: Driver<Seen>): Promise<Seen> {
  const allow = driver.outage.kind === 'remove' ? allowRemoval : allowRestart;
  return awaitEtcd(driver, `etcd to be able to spare ${driver.name}`, (etcd) => allow(driver, etcd));
}

export function awaitHealthy<Seen extends Etcd>(driver: Driver<Seen>): Promise<Seen> {
  return awaitEtcd(driver, 'etcd to be healthy', ({ members }) => requireHealthy(driver, members));
}
