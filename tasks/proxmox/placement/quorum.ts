/** The members of etcd by the node that each runs on. One that is no VM is in none. */
export interface Voter {
  name: string;
  node: string | undefined;
  isUp: boolean;
}

/** Says so if etcd would lose its quorum with one node. */
export function quorumRisk(voters: readonly Voter[]): string | undefined {
  const up = voters.filter(({ isUp }) => isUp);
  const nodes = [...new Set(up.flatMap(({ node }) => node ?? []))].sort();
  const risks = nodes.flatMap((node) => {
    const there = up.filter((voter) => voter.node === node).map(({ name }) => name);
    return up.length - there.length > voters.length / 2 ? [] : `${node} (${there.join(', ')})`;
  });
  if (risks.length === 0) return undefined;
  return `etcd would lose its quorum with ${risks.length > 1 ? 'any one of the Proxmox nodes' : 'the Proxmox node'} ${risks.join(', ')}.`;
}
