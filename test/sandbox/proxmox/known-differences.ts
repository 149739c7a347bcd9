/**
 * Everywhere that the sandbox answers otherwise than the recordings. `lines` count from 1 in the transcript, and `at`
 * says which parts of those exchanges may differ. The replay fails on any other difference, and on an entry that is stale.
 */
export const KNOWN_DIFFERENCES = [
  {
    file: 'storage',
    lines: [62, 63],
    at: /^body\.(data\.exitstatus|last)$/,
    reason: 'Only gzip is really unpacked, so the checksum that the error quotes for an unpacked zstd file is another.',
  },
  {
    file: 'storage',
    lines: [94, 120, 139],
    at: /^body\.data\.\d+\.size$/,
    reason: 'For the same reason, the files that came as zstd and bzip2 are listed at about their packed size.',
  },
  {
    file: 'storage',
    lines: [113],
    at: /^(status|reason|body|contentType)$/,
    // The client sees either that answer or a broken connection, on a real node as well.
    racy: true,
    reason: 'The recorded server hung up on a chunked upload before its 501 was read.',
  },
  {
    file: 'vm-create',
    lines: [76, 77, 78],
    at: /^(status|reason|body)/,
    reason: 'A JSON null is refused at once with 400. Proxmox accepts it and then fails the task.',
  },
  {
    file: 'vm-create',
    lines: [154],
    at: /^(reason|body\.message)$/,
    reason: 'The recorded node had no DNS, so its message for an unknown node ends otherwise than on a real host.',
  },
  {
    file: 'vm-running',
    lines: [78, 82, 83],
    at: /^body\.data\.(\d+\.key|unused[01])$/,
    reason: 'When several disk changes are applied together, the N of unusedN is left to chance.',
  },
  {
    file: 'vm-running',
    lines: [93],
    at: /^body\.data\.1\./,
    reason: 'The start task was still running when the list was recorded, and here it has ended.',
  },
  {
    file: 'backup-jobs',
    lines: [44, 45],
    at: /^(status|reason|body)/,
    reason: 'No backup is ever made, so nothing says which disks a job would take.',
  },
  { file: 'ha', lines: [19], at: /^(status|reason|body)/, reason: "The manager's own status is not simulated." },
  {
    file: 'ha',
    lines: [53, 61],
    at: /^body\.errors\./,
    reason: "A rule's parameters are checked against one schema, not one for each type. The status is the same.",
  },
  {
    file: 'ha',
    lines: [58, 67, 72],
    at: /^body\.data\.\d\.order$/,
    reason: 'Rules keep the order in which they were made. Proxmox numbers them anew as it writes its file.',
  },
  { file: 'ha', lines: [46], at: /\.memhost$/, reason: "The cluster's list leaves out what a VM takes of its host." },
  {
    file: 'snapshots',
    lines: [69],
    at: /^body\.data\./,
    reason:
      'The start that follows a rollback had not ended when this was recorded, and the replay waits for every task.',
  },
  {
    file: 'storage-definitions',
    lines: [55],
    at: /\.priority$/,
    reason: 'An inner key that only the default `local` shows.',
  },
];
