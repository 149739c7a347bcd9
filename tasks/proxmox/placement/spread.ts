// Decides the node of each machine. Those that exist come first, so that a new one never takes their room.

import { IchorError } from '../../../lib/sdk/index.ts';
import { Room } from '../shared/node-room.ts';
import type { Vm } from '../vm/model.ts';
import type { Listed } from '../vm/observe/list.ts';
import { needsOf, passageOf } from '../vm/observe/migratable.ts';
import { followed } from '../vm/observe/whereabouts.ts';
import { needsOfNew, pinOf } from './params.ts';
import type { Machine, Survey } from './survey.ts';
import { readMachine } from './survey.ts';

export interface Seat {
  /** Unset leaves it to `ensure-vm`. */
  node?: string;
  /** Where it belongs, while that node is in maintenance or cannot take it back. */
  home?: string;
  moves?: boolean;
  parked?: boolean;
  /** What its reader should know. */
  remark?: string;
  refusal?: IchorError;
}

class Spread {
  readonly seats = new Map<Machine, Seat>();
  readonly #room: Room;

  constructor(private readonly survey: Survey) {
    this.#room = new Room(survey.pve);
    for (const machine of survey.machines) {
      if (machine.listed) this.seats.set(machine, { node: machine.listed.node, home: this.#homeOf(machine) });
    }
  }

  #isUsable(node: string): boolean {
    return this.survey.online.has(node) && !this.survey.absent.has(node);
  }

  #isInMaintenance(node: string | undefined): boolean {
    return this.survey.absent.get(node ?? '') === 'maintenance';
  }

  /** The node that it should be on, if that is not simply the one that it is on. */
  #homeOf({ params, record: { home } }: Machine): string | undefined {
    const pin = pinOf(params);
    const isAsked = (params.vm?.migrate ?? params.migrate) && pin !== undefined;
    const stillFits = pin !== undefined || params.nodes.length === 0 || params.nodes.includes(home ?? '');
    const wanted = isAsked ? pin : stillFits ? home : undefined;
    return this.survey.absent.get(wanted ?? '') === 'lost' ? undefined : wanted;
  }

  /** Best first: the fewest members of etcd, then the fewest of its group, then the fewest of all. */
  #ranked(machine: Machine, nodes: readonly string[], placeOf: (seat: Seat) => string | undefined): string[] {
    const { votes, group } = machine.params;
    const loadOf = (node: string): number[] => {
      const there = [...this.seats]
        .filter(([other, seat]) => other !== machine && placeOf(seat) === node)
        .map(([{ params }]) => params);
      return [
        there.filter((other) => votes && other.votes).length,
        there.filter((other) => other.group === group).length,
        there.length,
      ];
    };
    const loads = new Map(nodes.map((node) => [node, loadOf(node)]));
    const order = (a: string, b: string): number =>
      loads
        .get(a)
        ?.map((load, index) => load - (loads.get(b)?.[index] ?? 0))
        .find(Boolean) ?? 0;
    return nodes.toSorted(order);
  }

  #refuges(machine: Machine): string[] {
    const { nodes } = machine.params;
    const usable = (nodes.length > 0 ? nodes : [...this.survey.online].sort()).filter((node) => this.#isUsable(node));
    return this.#ranked(machine, usable, ({ node }) => node);
  }

  /** Gives why the VM cannot go there, or takes the room for it. */
  async #tryMove(vm: Vm, target: string, { live }: { live: boolean }): Promise<string | undefined> {
    if (!this.#isUsable(target)) return `${target} is offline`;
    const { impossible, cold } = await passageOf(this.survey.pve, vm, target, this.#room);
    const why = impossible ?? (live ? cold : undefined);
    if (why === undefined) this.#room.promise(target, await needsOf(this.survey.pve, vm));
    return why;
  }

  async #evacuate(machine: Machine, listed: Listed, home: string): Promise<Seat> {
    const parked = { node: listed.node, parked: true, home: home === listed.node ? undefined : home };
    const vm = listed.offline ? undefined : await readMachine(this.survey.pve, listed);
    if (vm && vm.node !== listed.node) return { node: vm.node, home };
    if (!vm?.running || machine.params.vm?.state === 'stopped') return parked;
    const reasons = new Set<string>();
    for (const node of this.#refuges(machine)) {
      const why = await this.#tryMove(vm, node, { live: true });
      if (why === undefined) return { node, moves: true, home: home === node ? undefined : home };
      reasons.add(why);
    }
    const why = [...reasons].join('; ') || 'no other node is up';
    return {
      ...parked,
      remark: `${machine.params.name} cannot be migrated live (${why}), so it is shut down while ${listed.node} is in maintenance.`,
    };
  }

  async settle(machine: Machine, listed: Listed): Promise<Seat> {
    const { params, record } = machine;
    const { node } = listed;
    const home = this.#homeOf(machine) ?? node;
    let remark: string | undefined;
    if (home !== node && !this.#isInMaintenance(home) && !listed.offline) {
      const why = await this.#tryMove(await readMachine(this.survey.pve, listed), home, { live: false });
      // A move that was asked for by name is for ensure-vm to refuse.
      if (why === undefined || home !== record.home) return { node: home, moves: true };
      remark = `${params.name} stays on ${node} and does not return to ${home} yet: ${why}.`;
    }
    if (this.#isInMaintenance(node)) return this.#evacuate(machine, listed, home);
    if (home !== node) return { node, home, remark };
    if (!this.survey.decides && record.home === undefined) return {};
    const pin = pinOf(params);
    return { node, remark: pin === undefined || pin === node ? undefined : followed(params.name, node, pin) };
  }

  /** The first of these nodes that has room, or else the first whose only want is of thin storage. */
  async #firstFit(machine: Machine, nodes: readonly string[], reasons: Set<string>): Promise<string | undefined> {
    for (const overbook of [false, true]) {
      for (const node of nodes) {
        // Nothing can be read of one that is off for maintenance.
        const why = this.survey.online.has(node)
          ? await this.#room.lackOn(node, needsOfNew(machine.params), overbook)
          : undefined;
        if (why === undefined) return node;
        if (overbook) reasons.add(why);
      }
    }
    return undefined;
  }

  async seatNew(machine: Machine): Promise<Seat> {
    const { params, replaces } = machine;
    const pin = this.survey.absent.get(pinOf(params) ?? '') === 'lost' ? undefined : pinOf(params);
    const mustChoose = params.nodes.length > 0 || replaces !== undefined || pinOf(params) !== pin;
    if (pin === undefined ? !mustChoose : !this.#isInMaintenance(pin)) {
      if (pin !== undefined) this.#room.promise(pin, needsOfNew(params));
      return this.survey.decides ? { node: pin } : {};
    }
    const reasons = new Set<string>();
    const homes = params.nodes.filter((node) => this.#isUsable(node) || this.#isInMaintenance(node));
    const home =
      pin ??
      (await this.#firstFit(
        machine,
        this.#ranked(machine, homes, (seat) => seat.home ?? seat.node),
        reasons,
      ));
    const node =
      home !== undefined && this.#isUsable(home)
        ? home
        : await this.#firstFit(machine, this.#refuges(machine), reasons);
    if (node === undefined) {
      const refusal = new IchorError(
        `no node can take ${params.name}: ${[...reasons].join('; ') || 'none is up and out of maintenance'}`,
        {
          hint: 'Make it smaller, add a node to proxmox_nodes, or give it a proxmox_node, which is taken however full it is.',
        },
      );
      return { refusal };
    }
    this.#room.promise(node, needsOfNew(params));
    return { node, home: home === node ? undefined : home };
  }
}

export async function spread(survey: Survey): Promise<Map<Machine, Seat>> {
  const plan = new Spread(survey);
  const rank = ({ params, listed }: Machine): number => (listed ? 0 : pinOf(params) ? 2 : 4) + Number(!params.votes);
  for (const machine of survey.machines.filter(({ params }) => params.vm).toSorted((a, b) => rank(a) - rank(b))) {
    const { listed } = machine;
    const seat = await (listed ? plan.settle(machine, listed) : plan.seatNew(machine));
    plan.seats.set(machine, seat);
  }
  return plan.seats;
}
